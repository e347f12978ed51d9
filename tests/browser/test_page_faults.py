"""Whatever goes wrong is shown, and loses nothing that was typed."""

import pytest
from chat_page import ChatPage
from selenium.webdriver import Keys

BUSY = (429, {"Retry-After": "7"}, b'{"error": {"message": "the queue is full"}}')
ERROR_EVENT = b'data: {"error": {"message": "out of memory"}}\n\n'


@pytest.mark.parametrize(
    ("fault", "value", "words"),
    [
        ("refusal", BUSY, "busy. Try again in 7 s"),
        ("refusal", (400, {}, b'{"error": {"message": "<b>bad</b>"}}'), "400: <b>bad</b>"),
        ("refusal", (502, {}, b"<html>"), "502: Bad Gateway"),
        ("cut", (0, b""), "connection to the server was lost"),
        ("cut", (0, ERROR_EVENT), "out of memory"),
    ],
)
def test_a_message_with_no_reply_comes_back(page, proxy, story, fault, value, words):
    setattr(proxy, fault, value)
    page.attach(story)
    page.ask("the tide")
    assert words in page.problem
    assert (page.questions, page.draft) == ([], ("the tide", [story.name]))

    page.ask("")
    assert proxy.bodies[1] == proxy.bodies[0]
    assert (page.problem, page.questions, page.draft) == ("", ["the tide"], ("", []))


@pytest.mark.parametrize(("last", "words"), [(b"data: {", "was lost"), (ERROR_EVENT, "out of memory")])
def test_a_reply_that_breaks_off_is_kept_and_can_be_retried(page, proxy, last, words):
    proxy.cut = (3, last)
    page.ask("the tide")
    [part] = page.replies
    assert words in page.problem
    assert page[".facts"].text == "Cut off before its end"

    page.act("#retry")
    assert page.replies[0].startswith(part)
    assert len(page.replies[0]) > len(part) > 0


def test_a_failed_retry_or_edit_keeps_the_old_turn(page, proxy):
    page.ask("the tide")
    before = page.texts("article")

    proxy.refusal = BUSY
    page.act("#retry")
    assert page.texts("article") == before

    proxy.refusal = BUSY
    page["#edit"].click()
    page.ask(" turned")
    assert (page.texts("article"), page.draft) == (before, ("the tide turned", []))
    page.ask("")
    assert page.questions == ["the tide turned"]


def test_a_server_that_has_gone(browser, serve):
    with serve() as server:
        page = ChatPage(browser).open(server.url)
    page.ask("the tide")
    assert page.problem == "The server cannot be reached."
    assert page.draft == ("the tide", [])


def test_a_file_too_large_for_the_server(browser, serve, tmp_path):
    (tmp_path / "large.txt").write_text("the long wave\n" * 500_000)
    with serve("--body-limit", "64K") as server:
        page = ChatPage(browser).open(server.url)
        page.attach(tmp_path / "large.txt")
        page.ask("the tide")
    assert "--body-limit" in page.problem
    assert page.draft == ("the tide", ["large.txt"])


def test_the_key_is_asked_for_and_kept(browser, serve):
    with serve("--api-key", "s3cret") as server:
        page = ChatPage(browser).open(server.url)
        page.wait(page["#key"].is_displayed)
        page.press("wr\u00f8ng\u20ac", Keys.ENTER)
        page.wait(page["#key-refused"].is_displayed)
        page.press("s3cret", Keys.ENTER)
        page.wait(lambda: page["#model"].text)

        page.configure(temperature=0, max_tokens=4)
        page.reload()
        page.ask("the tide")
    assert page.replies[0]
    assert page.problem == ""


def test_the_chat_goes_on_when_the_browser_cannot_keep_it(page, proxy):
    page.script("IDBObjectStore.prototype.put = () => { throw new DOMException('', 'QuotaExceededError') }")
    page.ask("the tide")
    page.ask("the ship")
    assert page.problem.count("cannot keep the chat") == 1
    assert len(proxy.bodies[-1]["messages"]) == 3


def test_a_turn_that_was_not_saved_stays_and_is_saved_later(page):
    page.script("window.put = IDBObjectStore.prototype.put")
    page.ask("the tide")
    page.script("IDBObjectStore.prototype.put = () => { throw new DOMException('', 'QuotaExceededError') }")
    page.ask("the ship")
    page.script("IDBObjectStore.prototype.put = window.put")
    page.switch("the tide")
    page.ask("the lamp")
    assert page.questions == ["the tide", "the ship", "the lamp"]
    page.reload()
    assert page.questions == ["the tide", "the ship", "the lamp"]


def test_the_servers_warning_is_shown(browser, serve, story, tmp_path):
    (tmp_path / "tapes").mkdir()
    with serve("--tape-folder", tmp_path / "tapes") as server:
        (tmp_path / "tapes").rmdir()
        page = ChatPage(browser).open(server.url)
        page.configure(temperature=0, max_tokens=4)
        page.attach(story)
        page.ask("the keeper")
    assert "recall is off" in page[".reply .warning"].text
