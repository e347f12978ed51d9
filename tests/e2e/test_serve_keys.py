"""Several API keys: no client can tell what one with another key has sent."""

import contextlib
import hashlib
import hmac
import stat
from pathlib import Path

import pytest
from program import SMALL_STATE, Program, refusal
from serving import CHAT, ENDLESS_REPLY, TEXT, Server, serve, user, wait_until
from tiny_model import prose

ASK = {"messages": [user(prose(40))], "max_tokens": 1, "temperature": 0}
GOVERNOR = ["--workers", 1, "--standby", 0]


def bearing(key: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {key}"}


def reuses(server: Server, key: str) -> bool:
    answer = server.ask(CHAT, ASK, bearing(key))
    assert answer.status == 200
    return answer.json()["longwave"]["reused_tokens"] > 0


def with_keys(engine: Program, keys: str, *options: object) -> contextlib.AbstractContextManager[Server]:
    """Each letter is a key."""
    return serve(engine.command("serve", *SMALL_STATE, *(f"--api-key={key}" for key in keys), *options))


@pytest.mark.parametrize("governor", [[], GOVERNOR], ids=["alone", "governed"])
def test_states_are_shared_only_within_a_key(engine: Program, tmp_path: Path, governor: list) -> None:
    def visit(keys: str, clients: str) -> list[bool]:
        with with_keys(engine, keys, "--pool-folder", tmp_path, *governor) as server:
            assert server.ask(CHAT, ASK, bearing("z")).status == 401
            return [reuses(server, key) for key in clients]

    assert visit("ab", "aabb") == [False, True, False, True]
    assert visit("cb", "bc") == [True, False]
    assert visit("d", "d") == [False]
    assert visit("e", "e") == [False]
    assert visit("fd", "df") == [True, False]


def test_only_a_single_key_finds_states_that_have_none(engine: Program, tmp_path: Path) -> None:
    """Those are also what a server with a key stored before there could be several."""
    found = []
    for keys in "", "ab", "c", "":
        with with_keys(engine, keys, "--pool-folder", tmp_path) as server:
            found.append(reuses(server, keys[:1]))
    assert found == [False, False, True, True]


def test_the_names_of_files_are_as_documented(engine: Program, tmp_path: Path) -> None:
    digests = []
    for keys, folder in ("", "open"), ("a", "keyed"), ("a", "other"):
        with with_keys(engine, keys, "--pool-folder", tmp_path / folder) as server:
            reuses(server, keys)
        digests.append(
            {bytes.fromhex(path.stem.split("-")[1]) for path in (tmp_path / folder).glob("*.state")}
        )
    salt = tmp_path / "keyed" / "keys.salt"
    secret = hashlib.pbkdf2_hmac("sha256", b"a", salt.read_bytes(), 100_000)
    assert digests[1] == {hmac.digest(secret, digest, "sha256") for digest in digests[0]} != set()
    assert (digests[1] & digests[2], stat.S_IMODE(salt.stat().st_mode)) == (set(), 0o600)


def test_nobody_waits_for_the_read_of_another_key(engine: Program) -> None:
    body = {"prompt": prose(1000) * 100, "stream": True}
    with with_keys(engine, "ab", "--grace", 0, "--read=all") as server, contextlib.ExitStack() as held:
        for key in "ab":
            connection = held.enter_context(contextlib.closing(server.send(TEXT, body, bearing(key))))
            response = held.enter_context(connection.getresponse())
            line = next(line for line in response if b'"reading"' in line)
            assert b'"reused_tokens":0,' in line


def test_a_governor_routes_within_a_key(engine: Program) -> None:
    def load() -> list[int]:
        return [worker["requests"] for worker in server.ask("/health").json()["workers"]]

    body = ENDLESS_REPLY | {"prompt": prose(40)}
    with with_keys(engine, "ab", "--workers", 2, "--standby", 0) as server, contextlib.ExitStack() as held:
        for count, key in enumerate("aab", 1):
            held.enter_context(contextlib.closing(server.send(TEXT, body, bearing(key))))
            wait_until(lambda count=count: sum(load()) == count, "the request")
        assert load() == [2, 1]


def test_the_variable_has_a_key_on_each_line(engine: Program) -> None:
    keys = ["one, with: odd; signs", "two"]
    with serve(engine.command("serve"), env={"LONGWAVE_API_KEY": "\r\n".join(keys) + "\n"}) as server:
        statuses = [server.ask("/v1/models", headers=bearing(key)).status for key in [*keys, "one", ""]]
    assert statuses == [200, 200, 401, 401]
    empty = engine("serve", "--port", 0, env={"LONGWAVE_API_KEY": "\n"}, check=False)
    assert "only empty lines" in refusal(empty, 2)
