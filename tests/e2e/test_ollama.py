"""Models by name from a store that is laid out as Ollama's is."""

import hashlib
import json

import gguf_writer
import pytest
from limits import check
from program import Program, outcome, refusal

LAYER = "application/vnd.ollama.image."
PROMPT = "The café waited"


class Store:
    def __init__(self, folder, weights):
        self.folder = folder
        self.weights = weights

    def layer(self, kind, content):
        digest = hashlib.sha256(content).hexdigest()
        (self.folder / "blobs").mkdir(parents=True, exist_ok=True)
        (self.folder / "blobs" / f"sha256-{digest}").write_bytes(content)
        return {"mediaType": LAYER + kind, "digest": f"sha256:{digest}", "size": len(content)}

    def add(self, place="registry.ollama.ai/library/tiny/latest", **contents):
        contents = {"license": b"free", "model": self.weights.read_bytes()} | contents
        layers = [self.layer(kind, content) for kind, content in contents.items() if content]
        manifest = self.folder / "manifests" / place
        manifest.parent.mkdir(parents=True, exist_ok=True)
        manifest.write_text(json.dumps({"schemaVersion": 2, "layers": layers}))
        return manifest


@pytest.fixture(scope="module")
def weights(tiny, tmp_path_factory):
    return gguf_writer.write(tiny, tmp_path_factory.mktemp("gguf") / "tiny.gguf")[0]


@pytest.fixture
def store(weights, tmp_path, monkeypatch):
    folder = tmp_path / "mod[e]ls *"
    monkeypatch.setenv("OLLAMA_MODELS", str(folder))
    return Store(folder, weights)


@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("tiny", "registry.ollama.ai/library/tiny/latest"),
        ("Tiny:4B-q4_k_m", "registry.ollama.ai/library/tiny/4b-Q4_K_M"),
        ("acme/tiny:1.5b", "registry.ollama.ai/acme/tiny/1.5b"),
        ("hf.co/acme/tiny-GGUF:Q8_0", "hf.co/acme/tiny-GGUF/Q8_0"),
        ("localhost:5000/acme/tiny", "localhost:5000/acme/tiny/latest"),
    ],
)
def test_a_name_runs_as_its_file_does_and_nothing_is_written(longwave, store, weights, name, place):
    store.add(place)
    store.add("registry.ollama.ai/library/tiny/other", model=b"no model")
    before = {path: path.stat().st_mtime_ns for path in store.folder.rglob("*")}
    assert outcome(longwave, "-m", f"ollama:{name}", PROMPT) == outcome(longwave, "-m", weights, PROMPT)
    assert {path: path.stat().st_mtime_ns for path in store.folder.rglob("*")} == before


def test_the_store_is_at_home_by_default(longwave, weights, tmp_path):
    Store(tmp_path / ".ollama/models", weights).add()
    finished = longwave("info", "-m", "ollama:tiny", env={"HOME": tmp_path, "OLLAMA_MODELS": ""})
    assert b"llama" in finished.stdout


def test_a_state_finds_its_weights_after_the_tag_has_moved(longwave, store, weights, state):
    store.add()
    longwave("run", "-m", "ollama:tiny", "--state", state, "-n", 0, "--raw", PROMPT)
    store.add(model=b"newer")
    resumed = Program(longwave.path, "--state", state, "--read-only")
    assert outcome(resumed, "and") == outcome(resumed, "-m", weights, "and")


@pytest.mark.parametrize("name", ["absent", "tiny:70b", "../library/tiny", "*", "tiny:", ""])
def test_a_name_that_is_not_there_gets_those_that_are(longwave, store, name):
    store.add()
    store.add("registry.ollama.ai/acme/large/8b")
    message = refusal(longwave("info", "-m", f"ollama:{name}", check=False), 1)
    assert str(store.folder) in message
    assert "acme/large:8b, tiny:latest" in message


@pytest.mark.parametrize(
    ("contents", "words"), [({"adapter": b"lora"}, "LoRA adapter"), ({"model": None}, "has no GGUF file")]
)
def test_what_would_not_run_as_in_ollama_is_refused(longwave, store, contents, words):
    store.add(**contents)
    assert words in refusal(longwave("info", "-m", "ollama:tiny", check=False), 1)


def test_a_system_prompt_is_said_to_be_left_out(longwave, store):
    store.add(system=b"You are a pirate.")
    said = longwave("run", "-m", "ollama:tiny", "-n", 1, PROMPT).stderr.decode()
    assert said.count("system prompt or messages in its Modelfile") == 1


@pytest.mark.parametrize(
    ("digest", "words"),
    [
        ("sha256:../../../etc/passwd", "not a SHA-256"),
        (7, "not a SHA-256"),
        ("sha256:" + "0" * 64, "pull it again"),
    ],
)
def test_a_damaged_manifest_is_refused(longwave, store, digest, words):
    store.add().write_text(json.dumps({"layers": [3, {"mediaType": LAYER + "model", "digest": digest}]}))
    assert words in refusal(longwave("info", "-m", "ollama:tiny", check=False), 1)


def test_a_manifest_has_a_limit(longwave, store):
    manifest = store.add()

    def attempt(size):
        manifest.write_text(manifest.read_text().strip().ljust(size))
        return longwave("info", "-m", "ollama:tiny", check=False).stderr.decode()

    check("a manifest of Ollama's", attempt, str(manifest))
