"""The pool: what is read again, and that a reply never depends on where it started from."""

import random
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
import tiny_model
from program import SMALL_STATE, Program, refusal
from serving import CHAT, TEXT, Server, assistant, said, serve, system, user, wait_until
from tiny_model import OPEN_REPLY, chat_markup, prose

BLOCK = 128
TEMPLATES = Path(__file__).parent / "templates"
NO_POOL = ["--pool-memory", 1]


@pytest.fixture
def warm(engine: Program) -> Iterator[Server]:
    with serve(engine.command("serve", *SMALL_STATE)) as running:
        yield running


@pytest.fixture(scope="module")
def cold(engine: Program) -> Iterator[Server]:
    """Reads every request from its start."""
    with serve(engine.command("serve", *NO_POOL, *SMALL_STATE)) as running:
        yield running


def ask(server: Server, messages: list, **more: object) -> Any:
    return server.chat(messages, **{"logprobs": True, "top_logprobs": 1} | more)


def outcome(response: Any) -> object:
    """The log probabilities show any difference in the state."""
    return response["choices"], response["longwave"]["recalled"]


def read(response: Any) -> int:
    assert (
        response["usage"]["prompt_tokens_details"]["cached_tokens"] == response["longwave"]["reused_tokens"]
    )
    return response["usage"]["prompt_tokens"] - response["longwave"]["reused_tokens"]


def history(turns: int, seed: int = 0) -> list:
    roles = [user, assistant] * turns
    return [role(prose(8, 1000 * seed + i)) for i, role in enumerate(roles)]


def test_a_long_chat_reads_only_what_is_new(warm: Server, tiny: Path) -> None:
    def turn(text: str) -> int:
        return len(tiny_model.encode(tiny, chat_markup("user", text) + OPEN_REPLY))

    messages = [
        system("Be brief."),
        user("My zebra is Quill."),
        assistant("Good."),
        *history(25),
        user("Who kept the lantern?"),
    ]
    first = ask(warm, messages)
    assert read(first) == first["usage"]["prompt_tokens"] > 5000

    retry = ask(warm, messages)
    assert read(retry) < turn("")
    assert outcome(retry) == outcome(first)

    messages += [assistant(said(first)), user("And the zebra?")]
    before = warm.metric("read_tokens_total")
    follow_up = ask(warm, messages)
    assert read(follow_up) == warm.metric("read_tokens_total") - before <= turn("And the zebra?") + BLOCK
    assert 0 < follow_up["longwave"]["recalled_tokens"] <= 256

    messages[-1] = user("And the harbour?")
    assert read(ask(warm, messages)) <= turn("And the harbour?") + BLOCK

    messages[40] = assistant("An edit far back.")
    assert read(ask(warm, messages)) < first["usage"]["prompt_tokens"] / 2


def test_a_reply_that_is_encoded_as_it_was_generated_is_not_read_again(engine: Program, tiny: Path) -> None:
    """Unless it followed passages."""
    digits = {str(tiny_model.encode(tiny, digit)[0]): 50 for digit in "0123456789"}
    messages = [*history(3), user("Count.")]
    with serve(engine.command("serve", "--recall", "off", *SMALL_STATE)) as server:
        first = ask(server, messages, max_tokens=40, logit_bias=digits)
        follow_up = ask(server, [*messages, assistant(said(first)), user("On.")])
    assert follow_up["longwave"]["reused_tokens"] == first["usage"]["total_tokens"]


def test_a_long_reply_in_other_tokens_is_read_before_the_next_turn(warm: Server, cold: Server) -> None:
    messages = [*history(3), user("Ramble.")]
    messages += [assistant(said(ask(warm, messages, max_tokens=400))), user("On.")]
    follow_up = ask(warm, messages)
    assert read(follow_up) < BLOCK
    assert outcome(follow_up) == outcome(ask(cold, messages))


def test_questions_about_one_text_share_it(warm: Server, cold: Server) -> None:
    text = prose(200)
    ask(warm, [user(f"{text}\nWho waited quietly before the long winter morning?")])
    for question in "Who sailed?", f"{prose(5, 1)}Who counted?":
        response = ask(warm, [user(f"{text}\n{question}")])
        assert read(response) < 4 * BLOCK
        assert outcome(response) == outcome(ask(cold, [user(f"{text}\n{question}")]))


def test_a_question_in_a_part_of_its_own_may_be_long(warm: Server, tiny: Path) -> None:
    for seed in 1, 2:
        question = prose(30, seed)
        file = {"type": "text", "text": prose(200), "source": "notes.txt"}
        response = ask(warm, [user([file, {"type": "text", "text": question}])])
    assert 3 * BLOCK < read(response) < len(tiny_model.encode(tiny, question)) + 30


@pytest.mark.parametrize("reply", ["Yes.", "", "\n\nYes."])
@pytest.mark.parametrize("template", [[], ["--chat-template", TEMPLATES / "system_last.jinja"]])
def test_a_long_message_is_not_read_twice(engine: Program, template: list, reply: str) -> None:
    with serve(engine.command("serve", *template, *SMALL_STATE)) as server:
        messages = [system(prose(5)), *history(4), user(prose(30))]
        first = ask(server, messages)
        follow_up = ask(server, [*messages, assistant(reply), user("On.")])
        assert follow_up["longwave"]["pinned_tokens"] == first["longwave"]["pinned_tokens"] > 50
        assert read(follow_up) < BLOCK / 2


def test_a_completion_goes_on_from_its_own_reply(warm: Server, cold: Server, tiny: Path) -> None:
    """It has the reply's tokens, but not its penalties."""
    digits = {str(tiny_model.encode(tiny, digit)[0]): 50 for digit in "0123456789"}
    asked = {"logit_bias": digits, "frequency_penalty": 2}
    prompt = "The tide\n" + warm.post(TEXT, prompt="The tide\n", **asked)["choices"][0]["text"]
    again = warm.post(TEXT, prompt=prompt, **asked)
    assert read(again) == 0
    assert again["choices"] == cold.post(TEXT, prompt=prompt, **asked)["choices"]


def wander(warm: Server, cold: Server, seed: int, steps: int) -> int:
    """Three clients follow up, retry and edit at random. Returns the tokens that were reused."""
    draw = random.Random(seed)
    chats = [[*start, user(prose(30))] for start in ([], [system("Be brief.")], [system("Be brief.")])]
    reused = 0
    for step in range(steps):
        messages = draw.choice(chats)
        settings = {"temperature": 1, "seed": step, "stop": draw.choice([None, "e"])}
        response = ask(warm, messages, **settings)
        assert outcome(response) == outcome(ask(cold, messages, **settings))
        reused += response["longwave"]["reused_tokens"]

        action = draw.choice(["follow up", "follow up", "retry", "edit"])
        new = user(prose(draw.choice([1, 12]), draw.randrange(3)))
        if action == "follow up":
            messages += [assistant(said(response)), new]
        elif action == "edit":
            messages[draw.choice([i for i, m in enumerate(messages) if m["role"] == "user"]) :] = [new]
    return reused


@pytest.mark.parametrize(
    "options",
    [
        SMALL_STATE,
        [*SMALL_STATE, "--recall", "off"],
        [*SMALL_STATE, "--guide", "on"],
        ["--attention", "exact"],
        ["--attention", "window", "--window", 128],
        [*SMALL_STATE, "--chat-template", TEMPLATES / "reasoning.jinja"],
        [*SMALL_STATE, "--chat-template", TEMPLATES / "system_last.jinja"],
        [*SMALL_STATE, "--chat-template", TEMPLATES / "no_system.jinja"],
        [*SMALL_STATE, "--chat-template", TEMPLATES / "system_first.jinja"],
    ],
    ids=[
        "wave",
        "no recall",
        "guide",
        "exact",
        "window",
        "reasoning",
        "system last",
        "no system",
        "system first",
    ],
)
def test_a_reply_depends_on_its_request_alone(engine: Program, options: list) -> None:
    with (
        serve(engine.command("serve", *options)) as warm,
        serve(engine.command("serve", *NO_POOL, *options)) as cold,
    ):
        assert wander(warm, cold, seed=1, steps=24) > cold.metric("read_tokens_total") / 2


@pytest.mark.parametrize("states", [0.5, 2.5])
def test_a_small_pool_and_folder_keep_their_limits(
    engine: Program, cold: Server, tmp_path: Path, states: float
) -> None:
    memory = int(states * cold.chat([user("a")])["longwave"]["state_bytes"])
    limits = ["--pool-memory", memory, "--pool-folder", tmp_path, "--pool-disk", 1_500_000]
    with serve(engine.command("serve", *limits, *SMALL_STATE)) as small:
        assert wander(small, cold, seed=2, steps=24) > 0
        assert small.metric("pool_memory_bytes") <= memory
        assert small.metric("pool_disk_bytes") == sum(path.stat().st_size for path in tmp_path.iterdir())
        assert 750_000 < small.metric("pool_disk_bytes") <= 1_500_000


def test_a_long_chat_outlasts_many_short_ones(engine: Program, cold: Server) -> None:
    memory = int(6.5 * cold.chat([user("a")])["longwave"]["state_bytes"])
    with serve(engine.command("serve", "--pool-memory", memory, *SMALL_STATE)) as server:
        long = [*history(10), user("Who?")]
        ask(server, long)
        for i in range(30):
            assert read(ask(server, [user(f"Short {i}")])) > read(ask(server, [user(f"Short {i}")]))
        assert read(ask(server, long)) < BLOCK
        assert 6 < server.metric("pool_memory_states") < 30  # a short one is counted as far as it is filled
        assert server.metric("pool_memory_bytes") <= memory


def test_replies_that_nobody_goes_on_from_displace_no_chat(engine: Program, cold: Server) -> None:
    memory = int(6.5 * cold.chat([user("a")])["longwave"]["state_bytes"])
    with serve(engine.command("serve", "--pool-memory", memory, *SMALL_STATE)) as server:
        short, long = [user(prose(40))], [user(prose(120, 1))]
        ask(server, short)
        for seed in range(10):
            ask(server, long, temperature=1, seed=seed)
        assert read(ask(server, short)) < BLOCK


def test_a_state_that_is_too_large_displaces_nothing(engine: Program, tmp_path: Path) -> None:
    command = engine.command("serve", "--attention", "exact", "--pool-folder", tmp_path)
    with serve(command) as server:
        small = ask(server, [user(prose(12))])["longwave"]["state_bytes"]
    with serve([*command, "--pool-memory", 2 * small, "--pool-disk", 3 * small]) as server:
        ask(server, [user(prose(12, 1))])
        assert ask(server, [user(prose(400, 2))])["longwave"]["state_bytes"] > 3 * small
        assert max(read(ask(server, [user(prose(12, seed))])) for seed in (0, 1)) < 30
    with serve([*command, "--pool-disk", 1]):
        assert not list(tmp_path.iterdir())


def test_the_folder_survives_a_restart(engine: Program, cold: Server, tmp_path: Path) -> None:
    folder = tmp_path / "my stätes"
    command = engine.command("serve", "--pool-folder", folder, *SMALL_STATE)
    messages = [*history(5), user("Who kept the lantern?")]
    with serve(command) as first:
        messages += [assistant(said(ask(first, messages))), user("And the garden?")]
        assert "another server" in refusal(
            engine("serve", "--port", 0, "-q", "--pool-folder", folder, check=False), 1
        )
    assert {stat.S_IMODE(path.stat().st_mode) for path in [folder, *folder.iterdir()]} == {0o700, 0o600}
    (folder / "notes.txt").write_text("mine")
    expected = outcome(ask(cold, messages))

    with serve(engine.command("serve", "--pool-folder", folder, "--window", 128, "--cells", 160)) as other:
        assert ask(other, messages)["longwave"]["reused_tokens"] == 0
    with serve(command) as second:
        response = ask(second, messages)
        assert read(response) < BLOCK
        assert outcome(response) == expected

    for path in folder.glob("*.state"):
        path.write_bytes(path.read_bytes()[:-100])
    with serve(command) as third:
        response = ask(third, messages)
        assert (response["longwave"]["reused_tokens"], outcome(response)) == (0, expected)
        assert f"a saved state is not used: {folder}" in third.log()
    with serve(command) as fourth:
        assert read(ask(fourth, messages)) < BLOCK
    assert (folder / "notes.txt").read_text() == "mine"


def test_a_folder_that_fails_stops_no_request(engine: Program, tmp_path: Path) -> None:
    folder = tmp_path / "states"
    with serve(engine.command("serve", "--pool-folder", folder, *NO_POOL)) as server:
        folder.rmdir()
        assert ask(server, [user(prose(20))])["usage"]["completion_tokens"] == 12
        assert "a state was not saved" in server.log()


def test_a_tape_that_fails_is_reported(engine: Program, tmp_path: Path) -> None:
    with serve(engine.command("serve", "--tape-folder", tmp_path / "missing", *SMALL_STATE)) as server:
        assert "recall is off" in server.log()
        assert "recall is off" in ask(server, [*history(3), user("Who?")])["longwave"]["warning"]


@pytest.mark.parametrize("ending", ["client", "signal"])
def test_reading_that_is_broken_off_is_kept(engine: Program, tmp_path: Path, ending: str) -> None:
    """The text is far longer than can be read before it is broken off."""
    command = engine.command("serve", "--pool-folder", tmp_path, "--grace", 0, "--read=all", *SMALL_STATE)
    asked = {"messages": [user(prose(30_000))], "stream": True}
    with serve(command) as first:
        connection = first.send(CHAT, asked)
        wait_until(lambda: first.metric("read_tokens_total") > 1000, "some reading")
        if ending == "client":
            connection.close()
            first.wait_for('requests_total{status="499"}', 1)
        first.stop()
        connection.close()
    with serve(command) as second:
        connection = second.send(CHAT, asked)
        wait_until(lambda: second.metric("prompt_tokens_total") > 0, "the request")
        connection.close()
        wait_until(lambda: second.metric('requests_total{status="499"}') > 0, "its end")
        assert second.metric("reused_tokens_total") > 1000


def test_a_real_chat_goes_as_on_the_command_line(longwave: Program, smollm: Path) -> None:
    program = Program(longwave.path, "-m", smollm, "--window", 32, "--cells", 32, "--recall-slots", 64)
    turns = ["My cat is called Biscuit. " + prose(12).replace("\n", " ").strip(), "What is my cat called?"]
    expected = program("chat", "-n", 10, stdin="\n".join(turns)).stdout.decode()
    messages: list = []
    with serve(program.command("serve")) as server:
        for turn in turns:
            response = server.chat([*messages, user(turn)], max_tokens=10)
            messages += [user(turn), assistant(said(response))]
    assert "".join(message["content"] + "\n" for message in messages[1::2]) == expected
    assert "Biscuit" in response["longwave"]["recalled"][0]["text"]
    assert read(response) < 50  # the last sentence of the first turn and its reply, and the second turn


def test_a_state_under_another_states_name_is_not_used(engine: Program, cold: Server, tmp_path: Path) -> None:
    command = engine.command("serve", "--pool-folder", tmp_path, *SMALL_STATE)
    messages = [user(prose(60))]
    with serve(command) as server:
        ask(server, messages, max_tokens=0)
    *_, shorter, longer = sorted(tmp_path.glob("*.state"), key=lambda path: int(path.name.split("-")[0]))
    longer.replace(shorter)
    with serve(command) as server:
        assert outcome(ask(server, messages)) == outcome(ask(cold, messages))
        assert "not the state that its name says" in server.log()


def test_the_markup_before_a_first_reply_goes_with_it(engine: Program, tmp_path: Path) -> None:
    """Where a reply starts is part of the names of stored states."""
    trace = tmp_path / "trace"
    with serve(engine.command("serve", "--guide", "on"), env={"LONGWAVE_TRACE": str(trace)}) as server:
        server.chat([assistant("Welcome."), user("Hello")])
    assert trace.read_text().startswith("0 reply\n")
