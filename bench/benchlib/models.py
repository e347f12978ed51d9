"""GGUF files, so that both engines get the same weights. The peer's own tools make the real ones."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .peer import Peer
from .shapes import RANDOM_TYPES, SHAPES
from .system import BENCH, CACHE, BenchError, python_with, run

SHORT_NAMES = {size: f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M", "1.7B")}
TYPES = (
    "F32",
    "F16",
    "BF16",
    "Q8_0",
    "Q4_0",
    "Q5_0",
    "Q2_K",
    "Q3_K_M",
    "Q4_K_M",
    "Q5_K_M",
    "Q6_K",
    "IQ4_NL",
    "IQ4_XS",
)

DOWNLOAD = """import sys, huggingface_hub
print(huggingface_hub.snapshot_download(
    sys.argv[1], allow_patterns=["*.json", "model*.safetensors", "tokenizer.model", "*.jinja"]))"""


@dataclass(frozen=True)
class Weights:
    label: str
    file: Path


def prepare(peer: Peer, models: Sequence[str], types: Sequence[str]) -> list[Weights]:
    """A model is a short name, a shape, a hub name, a folder, or a GGUF file that is used as it is."""
    found = []
    for model in models:
        if model.lower().endswith(".gguf"):
            if not Path(model).is_file():
                raise BenchError(f"{model}: no such file")
            found.append(Weights(Path(model).stem, Path(model)))
        else:
            source = SHORT_NAMES.get(model, model)
            found += [Weights(f"{Path(model).name} {kind}", _make(peer, source, kind)) for kind in types]
    return found


def _cached_path(source: str, kind: str) -> Path:
    if Path(source).is_dir():
        # Folders in different places may share a name, and one may be trained on.
        folder = Path(source).resolve()
        stamp = f"{folder} {sorted(file.stat().st_mtime_ns for file in folder.glob('*.safetensors'))}"
        return CACHE / f"{folder.name}-{hashlib.sha256(stamp.encode()).hexdigest()[:8]}-{kind}.gguf"
    return CACHE / f"{source.replace('/', '--')}-{kind}.gguf"


def _make(peer: Peer, source: str, kind: str) -> Path:
    path = _cached_path(source, kind)
    if path.exists():
        return path
    if source not in SHAPES:
        peer.ensure_built()
    CACHE.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    try:
        if source in SHAPES:
            _draw(source, kind, partial)
        elif kind in ("F32", "F16", "BF16"):
            _convert(peer, source, kind, partial)
        else:
            run([peer.program("llama-quantize"), _make(peer, source, "F16"), partial, kind])
        partial.rename(path)
    finally:
        partial.unlink(missing_ok=True)
    return path


def _draw(shape: str, kind: str, output: Path) -> None:
    if kind not in RANDOM_TYPES:
        raise BenchError(f"{shape}: random weights come as {', '.join(RANDOM_TYPES)}, not {kind}")
    run([python_with("gguf", "numpy"), BENCH / "random_gguf.py", shape, kind, output])


def _convert(peer: Peer, source: str, kind: str, output: Path) -> None:
    python = python_with("huggingface_hub", "numpy", "sentencepiece", "torch", "transformers")
    folder = source if Path(source).is_dir() else run([python, "-c", DOWNLOAD, source]).output.strip()
    run([python, peer.converter, folder, "--outtype", kind.lower(), "--outfile", output])
