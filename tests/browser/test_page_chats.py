"""Several chats, their export, and the choice of a model."""

import json

import tiny_model
from chat_page import ChatPage
from selenium.webdriver import Keys
from serving import CHAT


def test_chats_are_kept_apart(page, proxy):
    page.ask("the tide")
    page["#new-chat"].click()
    page.reload()
    assert (page.questions, page.chats) == ([], ["the tide"])
    page.ask("the ship")
    assert len(proxy.bodies[-1]["messages"]) == 1
    assert page.chats == ["the ship", "the tide"]

    page.switch("the tide")
    page.reload()
    assert page.questions == ["the tide"]
    page.ask("the keeper")
    assert [message["content"] for message in proxy.bodies[-1]["messages"][::2]] == ["the tide", "the keeper"]
    assert page.chats == ["the tide", "the ship"]


def test_a_deleted_chat_leaves_nothing_behind(page, story):
    page.ask("the tide")
    page["#new-chat"].click()
    page.attach(story)
    page.ask("")
    page["[aria-label='Delete story.txt']"].click()
    page["#keep-chat"].click()
    assert page.chats == ["story.txt", "the tide"]

    page["[aria-label='Delete story.txt']"].click()
    page["#delete-chat"].click()
    assert (page.chats, page.texts("article")) == (["the tide"], [])
    assert not page["#memory"].is_displayed()
    assert [len(page.stored()[table]) for table in ["chats", "questions", "replies"]] == [1, 1, 1]
    assert "zebra" not in json.dumps(page.stored())
    page.switch("the tide")
    assert page.questions == ["the tide"]


def test_a_reply_stays_in_its_chat(page, proxy):
    page.ask("the tide")
    page["#new-chat"].click()
    proxy.cut = (3, None)
    page.submit("the ship")
    page.wait(lambda: "".join(page.replies))
    assert page.texts("#new-chat:enabled, #chat-list :enabled") == []
    page.press(Keys.ESCAPE)
    page.settle()
    page.switch("the tide")


def test_a_chat_is_exported(page, proxy, server, story, downloads):
    page.attach(story)
    page.ask("Where is the zebra/key?")
    proxy.say("It is **here**.")
    page.ask("the ship")

    def exported(kind, extension):
        path = downloads / f"Where is the zebra key.{extension}"
        path.unlink(missing_ok=True)
        page[f"#export-{kind}"].click()
        return page.wait(lambda: path.exists() and path.read_text(encoding="utf-8"))

    text = exported("markdown", "md")
    assert text.startswith("# Where is the zebra/key?\n\n## You\n\nFiles:\n- story.txt\n\nWhere is the")
    assert f"Sources:\n- {page.texts('figcaption')[0]}\n" in text
    assert text.endswith("\n\nIt is **here**.\n")

    body = json.loads(exported("json", "json"))
    assert body["messages"] == [
        *proxy.bodies[-1]["messages"],
        {"role": "assistant", "content": "It is **here**."},
    ]
    assert server.ask(CHAT, body | {"max_tokens": 1}).status == 200


def test_each_chat_has_its_model(browser, serve, tmp_path):
    for word in ["Ahoy", "Avast"]:
        (tmp_path / word).mkdir()
        tiny_model.make_parrot(tiny_model.write_model(tmp_path / word), word)
    with serve("--add-model", tmp_path / "Avast", model=tmp_path / "Ahoy") as server:
        page = ChatPage(browser).open(server.url)
        page.configure(temperature=0, max_tokens=1)
        page.ask("the tide")
        assert page.texts("#model-menu option") == ["Ahoy", "Avast"]
        page["#new-chat"].click()
        page["#model-menu option:last-child"].click()
        page.ask("the ship")
        page.reload()
        page.ask("the keeper")
        assert page.replies == ["Avast", "Avast"]
        page.switch("the tide")
        assert page.texts("#model-menu :checked") == ["Ahoy"]
        page.ask("the keeper")
        assert page.replies == ["Ahoy", "Ahoy"]
