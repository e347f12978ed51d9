"""What the server does where a request is silent, or is not as a template wants it."""

from pathlib import Path

import pytest
import tiny_model
from program import Program
from serving import CHAT, TEXT, assistant, said, serve, system, user
from test_replies import QWEN, recommend
from tiny_model import OPEN_REPLY, chat_markup

TEMPLATES = Path(__file__).parent / "templates"
HELLO = [user("Hello there")]
UNSAID = {"temperature": None, "max_tokens": 40, "seed": 5}


@pytest.mark.parametrize("workers", [[], ["--workers", 1, "--standby", 0]])
def test_a_request_outranks_the_options_and_those_the_model(
    longwave: Program, tiny_copy: Path, workers: list[object]
) -> None:
    program = Program(longwave.path, "-m", recommend(tiny_copy, QWEN), "-t", 1)

    def of_run(*options: object) -> str:
        return str(program.json("run", "Hello there", "-n", 40, "--seed", 5, *options)["text"])

    with serve(program.command("serve", "--top-k", 3, *workers)) as running:
        assert running.ask("/v1/models", method="GET").json()["data"][0]["longwave"] == {"temperature": 0.7}
        assert said(running.chat(HELLO, **UNSAID)) == of_run("--top-k", 3) != of_run()
        asked = running.chat(HELLO, **UNSAID, top_k=0, repeat_penalty=1.5)
        assert said(asked) == of_run("--top-k", 0, "--repetition-penalty", 1.5)


def test_a_seed_of_minus_one_is_random(engine: Program) -> None:
    with serve(engine.command("serve")) as running:
        assert running.ask("/v1/models", method="GET").json()["data"][0]["longwave"] == {"temperature": None}
        assert len({said(running.chat(HELLO, temperature=2, seed=-1)) for _ in range(4)}) > 1
        assert len({said(running.chat(HELLO, temperature=2, seed=-2)) for _ in range(4)}) == 1


def test_a_reply_runs_until_it_loops(longwave: Program, tiny_copy: Path) -> None:
    tiny_model.make_parrot(tiny_copy, " again")
    with serve(Program(longwave.path, "-m", tiny_copy, "-t", 1).command("serve")) as running:
        for path, fields in [
            (CHAT, {"messages": HELLO, "max_tokens": None}),
            (TEXT, {"prompt": "Hi", "max_tokens": None}),
            (CHAT, {"messages": HELLO, "max_tokens": -1}),
        ]:
            response = running.post(path, **fields)
            assert 1024 < response["usage"]["completion_tokens"] < 1100
            assert response["choices"][0]["finish_reason"] == "length"
            assert response["longwave"]["warnings"] == [response["longwave"]["warning"]]
            assert "loop" in response["longwave"]["warning"]

        limited = running.chat(HELLO, max_tokens=1500)
        assert (limited["usage"]["completion_tokens"], limited["longwave"]["warnings"]) == (1500, [])
        scored = running.chat(HELLO, max_tokens=None, logprobs=True, top_logprobs=20, n=100)
        assert scored["usage"]["completion_tokens"] == 100 * (131072 // (100 * 21))


def test_a_last_message_of_the_assistant_is_continued(engine: Program) -> None:
    start = chat_markup("system", "Be brief.") + chat_markup("user", "Hi") + OPEN_REPLY
    history = [system("Be brief."), user("Hi")]
    with serve(engine.command("serve")) as running:
        for begun in ["The tide wai", ""]:
            response = running.chat([*history, assistant(begun)])
            expected = running.post(TEXT, prompt=start + begun)
            assert said(response) == expected["choices"][0]["text"]
            assert response["usage"]["prompt_tokens"] == expected["usage"]["prompt_tokens"]


@pytest.mark.parametrize("check", ["", "if 'system' in messages | map(attribute='role') | list"])
def test_messages_are_joined_for_a_strict_template(engine: Program, tmp_path: Path, check: str) -> None:
    """The template drops all system messages but the first, or refuses any."""
    refusal = f"{{% {check} %}}{{{{ raise_exception('No.') }}}}{{% endif %}}" if check else ""
    template = tmp_path / "strict.jinja"
    template.write_text(refusal + (TEMPLATES / "system_first.jinja").read_text())
    pairs = [
        (
            [system("Be brief."), system("Be kind."), user("Hi")],
            [system("Be brief.\n\nBe kind."), user("Hi")],
        ),
        ([user("The tide."), user("The ship.")], [user("The tide.\n\nThe ship.")]),
        (
            [system("Be brief."), user("Hi"), assistant("Ho"), system("Be kind."), user("Go on")],
            [system("Be brief."), user("Hi"), assistant("Ho"), user("Be kind.\n\nGo on")],
        ),
    ]
    with serve(engine.command("serve", "--chat-template", template)) as running:
        for given, meant in pairs:
            one, other = (running.chat(messages, logprobs=True) for messages in (given, meant))
            assert one["choices"] == other["choices"]
            assert one["usage"]["prompt_tokens"] == other["usage"]["prompt_tokens"]
