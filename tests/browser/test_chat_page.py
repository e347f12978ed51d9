"""Talking, stopping, retrying and editing, and what outlives the page."""

import pytest
from chat_page import ChatPage
from scripted import THOUGHT, WISDOM
from selenium.webdriver import ActionChains, Keys


def test_a_reply_is_that_of_run(browser, server, engine):
    page = ChatPage(browser).open(server.url)
    page.configure(system="Be brief.", temperature=0, max_tokens=20)
    page.ask("the keeper waited")

    expected = engine.json("run", "--system", "Be brief.", "-n", 20, "the keeper waited")
    assert page.questions == ["the keeper waited"]
    assert page.said == expected["text"]
    assert page.draft == ("", [])
    assert page.legend["pinned"] + page.legend["exact"] == page.legend["tokens"] > expected["prompt_tokens"]
    assert "Cut at the reply length" in page[".facts"].text
    assert page["#model"].text


def test_thinking_is_folded_away_and_kept(browser, serve, scripted_model):
    with serve("--think", "on", model=scripted_model) as server:
        page = ChatPage(browser).open(server.url)
        page.ask("Hello")
        page.reload()
        assert (page.texts(".reasoning .text"), page.replies) == ([THOUGHT], [WISDOM])
        assert not page[".reasoning .text"].is_displayed()


def test_by_default_a_reply_has_no_limit(browser, proxy):
    page = ChatPage(browser).open(proxy.url)
    page.submit("the tide")
    page.wait(lambda: proxy.bodies)
    page.press(Keys.ESCAPE)
    assert (proxy.bodies[-1]["temperature"], proxy.bodies[-1]["max_tokens"]) == (0.3, None)


def test_a_follow_up_sends_the_history_and_reuses_it(page, proxy):
    page.ask("the tide")
    said = page.said
    page.ask("the ship")
    assert proxy.bodies[-1]["messages"] == [
        {"role": "user", "content": "the tide"},
        {"role": "assistant", "content": said},
        {"role": "user", "content": "the ship"},
    ]
    assert "reused" in page.texts(".facts")[1]


@pytest.mark.parametrize("how", ["button", "escape"])
def test_a_reply_streams_until_it_is_stopped(page, proxy, how):
    proxy.cut = (3, None)
    page.submit("the tide")
    start = page.wait(lambda: "".join(page.replies))
    page["#message"].send_keys("next")
    if how == "button":
        page["#send"].click()
    else:
        page.press(Keys.ESCAPE)
    page.settle()

    page.wait(proxy.left.is_set)
    assert page.replies[0].startswith(start)
    assert page[".facts"].text == "Stopped"
    assert (page.problem, page.draft) == ("", ("next", []))


def test_retry_and_edit_replace_the_last_turn(page, proxy):
    page.ask("the tide")
    page.ask("the ship")
    greedy = page.replies

    page.configure(temperature=2)
    page.act("#retry")
    assert proxy.bodies[-1]["messages"] == proxy.bodies[-2]["messages"]
    assert [new == old for new, old in zip(page.replies, greedy, strict=True)] == [True, False]

    page["#message"].send_keys("half a thought")
    page["#edit"].click()
    page.press(" sank")
    page["#cancel-edit"].click()
    assert page.draft == ("half a thought", [])

    page["#edit"].click()
    page.ask(" sailed")
    assert len(proxy.bodies[-1]["messages"]) == 3
    assert page.draft == ("half a thought", [])
    page.reload()
    assert page.questions == ["the tide", "the ship sailed"]


def keep_turns(page, turns):
    script = """const store = await import('./store.js');
        const chat = {id: 1, title: 'kept', changed: 1};
        await Promise.all(arguments[0].map((turn) => store.saveTurn(chat, turn)));"""
    page.script(script, turns)
    page.reload()
    page.switch("kept")


def keep_turn(page, story, **memory):
    """Only a real model can tell what a question is about, so the reply is put into the browser's storage."""
    counts = dict.fromkeys(["pinned_tokens", "dropped_tokens", "folded_tokens", "exact_tokens"], 4)
    file = {"name": story.name, "bytes": 1, "text": story.read_text(encoding="utf-8")}
    reply = {"text": "a", "finish": "stop", "memory": counts | {"recalled": []} | memory}
    turn = {"id": 1, "question": {"text": "Sum it up.", "files": [file]}, "reply": reply}
    keep_turns(page, [turn])


def test_an_empty_look_up_lists_no_sources(page, story):
    keep_turn(page, story, lookup="empty", needs_whole=False, folded_tokens=0, dropped_tokens=0)
    assert (page.texts("details"), page.texts(".needs-whole")) == ([], [])
    assert "No passage" in page[".lookup"].text
    assert not page["#read-all"].is_displayed()


def test_a_question_about_all_of_the_text_can_be_put_to_it(page, proxy, story):
    keep_turn(page, story, lookup="found", needs_whole=True)
    assert "only parts" in page[".needs-whole"].text
    page.act("#read-all")
    assert (proxy.bodies[-1]["whole"], len(proxy.bodies[-1]["messages"])) == (True, 1)
    assert (page.problem, page.questions, page.texts(".needs-whole")) == ("", ["Sum it up."], [])
    assert "notes on all" in page[".lookup"].text
    assert not page["#read-all"].is_displayed()

    page.reload()
    page.act("#retry")
    assert proxy.bodies[-1] == proxy.bodies[-2]
    page.ask("the ship")
    assert "whole" not in proxy.bodies[-1]


def test_a_pass_over_the_text_can_be_asked_for_before_or_after(page, proxy, story):
    assert not page["#whole"].is_displayed()
    page.attach(story)
    page["#whole"].click()
    page.ask("Where is the zebra?")
    assert "notes on all" in page[".lookup"].text
    page.ask("Who hid the key?")
    page.act("#read-all")
    assert [body.get("whole") for body in proxy.bodies] == [True, None, True]


def test_everything_survives_a_reload(page, proxy, story):
    page.configure(system="Be brief.")
    page.attach(story)
    page.ask("the keeper")
    page.attach(story)
    page["#message"].send_keys("half a thought")
    before = page.texts("article"), page.legend

    page.reload()
    assert (page.texts("article"), page.legend) == before
    assert page.draft == ("half a thought", [story.name])
    page.act("#retry")
    assert proxy.bodies[1] == proxy.bodies[0]


def test_a_reload_in_mid_reply_keeps_its_start(page, proxy):
    proxy.cut = (3, None)
    page.submit("the tide")
    page.wait(lambda: "".join(page.replies))
    page.reload()
    assert page.questions == ["the tide"]
    assert page.replies[0]
    assert page[".facts"].text == "Cut off before its end"


@pytest.mark.chromium
def test_two_tabs_keep_in_step(page, proxy, browser):
    page.ask("the tide")
    first = browser.current_window_handle
    browser.switch_to.new_window()
    second = browser.current_window_handle
    page.open(proxy.url).ask("the ship")
    browser.switch_to.window(first)
    page.wait(lambda: page.questions == ["the tide", "the ship"])

    proxy.cut = (3, None)
    page.submit("the keeper")
    page.wait(lambda: len(page.stored()["replies"]) == 3)
    assert len(proxy.bodies[-1]["messages"]) == 5
    browser.switch_to.window(second)
    page["#chat-list .delete"].click()
    page["#delete-chat"].click()
    assert page.stored()["replies"] == []
    browser.close()
    browser.switch_to.window(first)
    page.act("#send")
    page.wait(lambda: page.questions == page.chats == page.stored()["replies"] == [])


def test_a_long_chat_is_shown_in_part_and_sent_whole(page, proxy):
    reply = {"text": "a", "finish": "stop"}
    turns = [{"id": i, "question": {"text": f"q{i}", "files": []}, "reply": reply} for i in range(60)]
    keep_turns(page, turns)
    pasted = "the long wave " * 200
    page.script("arguments[0].value = arguments[1]", page["#message"], pasted)
    page.ask("")

    assert len(proxy.bodies[0]["messages"]) == 121
    assert proxy.bodies[0]["messages"][-1]["content"] == pasted
    assert len(page.questions) == 50
    assert len(page.questions[-1]) < len(pasted)
    below_view = "return scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight"
    page.wait(lambda: page.script(below_view) < 2)

    page[".question button"].click()
    page["#earlier"].click()
    assert page.questions == [f"q{number}" for number in range(60)] + [pasted]


def test_the_view_keeps_to_the_end_as_turns_go_and_come(page):
    page.reload()
    script = """return import('./transcript.js').then(async ({show}) => {
        const frame = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
        const settle = () => frame().then(frame).then(frame);
        const turn = () => ({question: {text: 'q', files: []}, reply: {text: 'a'}});
        const turns = Array.from({length: 60}, turn);
        show(turns);
        await settle();
        message.value = 'a\\nb'; // the view shrinks and follows, so a scroll event is due
        await frame();
        show([]);
        scroller.scrollTop; // a layout, which moves the view up
        show(turns);
        await settle();
        return [scroller.scrollTop, scroller.scrollHeight - scroller.clientHeight];
    })"""
    top, end = page.script(script)
    assert end > 1000
    assert top == pytest.approx(end, abs=2)


@pytest.mark.chromium
def test_the_keyboard_is_enough(page):
    def tab_to(name):
        for _ in range(12):
            ActionChains(page.browser).key_down(Keys.SHIFT).send_keys(Keys.TAB).key_up(Keys.SHIFT).perform()
            if page.browser.switch_to.active_element.accessible_name == name:
                return
        pytest.fail(f"Tab does not reach {name}")

    page.reload()
    page.press(Keys.ENTER, "one")
    ActionChains(page.browser).key_down(Keys.SHIFT).send_keys(Keys.ENTER).key_up(Keys.SHIFT).perform()
    page.press("two", Keys.ENTER)
    page.settle()
    assert page.questions == ["one\ntwo"]

    tab_to("Retry")
    page.press(Keys.ENTER)
    page.settle()
    assert page.browser.switch_to.active_element.accessible_name == "Send"

    tab_to("Settings")
    page.press(Keys.ENTER, "Be brief.", Keys.ESCAPE, Keys.ENTER)
    assert page.browser.switch_to.active_element.accessible_name == "System prompt"
    assert page["#system"].get_property("value") == ""


@pytest.mark.chromium
def test_a_screen_reader_gets_a_name_for_every_control(page, story):
    page.ask("the tide")
    page.attach(story)
    names = {}
    for _ in range(2):
        for node in page.browser.execute_cdp_cmd("Accessibility.getFullAXTree", {})["nodes"]:
            if not node["ignored"]:
                names.setdefault(node["role"]["value"], set()).add(node.get("name", {}).get("value", ""))
        page.script("document.getElementById('open-settings').click()")

    assert all("" not in names[role] for role in ["button", "textbox", "spinbutton", "dialog", "region"])
    assert {"You", "Longwave"} <= names["heading"]
    assert f"Remove {story.name}" in names["button"]


@pytest.mark.chromium
def test_a_phone_needs_no_sideways_scrolling(phone, page, proxy, story, tmp_path):
    long_name = tmp_path / f"{'x' * 200}.txt"
    long_name.write_text(story.read_text())
    page.attach(long_name)
    page["#message"].send_keys("zebra " + "w" * 100, Keys.ENTER)
    assert page.draft[0].endswith("w\n")
    page.act("#send")
    page.attach(long_name)
    page["summary"].click()
    page["figcaption button"].click()
    assert page.script("return viewer.scrollWidth - viewer.clientWidth") == 0
    page["#close-viewer"].click()
    proxy.say(f"```\n{'w' * 200}\n```\n\n{'| wide ' * 30}|\n{'| - ' * 30}|\n\n`{'w' * 200}`")
    page.act("#send")
    page["#open-chats"].click()
    page["#chat-list .title"].click()
    assert not page["#chats"].is_displayed()
    page["#open-settings"].click()

    outside = """return [...document.querySelectorAll("body *:not(svg *, pre *, .table *)")]
        .filter(e => e.getBoundingClientRect().right > arguments[0] || e.getBoundingClientRect().left < 0)
        .map(e => e.outerHTML.slice(0, 80))"""
    assert page.script(outside, phone) == []
