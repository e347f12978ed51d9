"""What the page keeps in the browser, from release to release. The samples must never be made anew."""

import json
from pathlib import Path

from chat_page import ChatPage

SAMPLES = Path(__file__).with_name("samples")
VERSION_1, VERSION_2 = (
    json.loads((SAMPLES / f"version{n}.json").read_text(encoding="utf-8")) for n in (1, 2)
)

# Ends only if no tab is in its way.
FILL = """
const [version, tables] = arguments;
return new Promise((resolve, reject) => {
  const opening = indexedDB.open(`longwave ${new URL(".", location).pathname}`, version);
  opening.onupgradeneeded = () => {
    for (const [name, entries] of Object.entries(tables)) {
      const table = opening.result.createObjectStore(name);
      for (const [key, value] of entries) table.put(value, key);
    }
  };
  opening.onsuccess = () => resolve(opening.result.close());
  opening.onerror = () => reject(opening.error);
});
"""


def open_stored(browser, proxy, version, tables):
    browser.get(f"{proxy.url}icon.svg")
    browser.execute_script(FILL, version, tables)
    return ChatPage(browser).open(proxy.url)


def test_a_chat_of_version_1_goes_on(browser, proxy):
    tables = json.loads(json.dumps(VERSION_1).replace('"maxTokens":', '"added later": "", "maxTokens":'))
    page = open_stored(browser, proxy, 1, tables)
    assert page.questions == ["Who hid the key?"]
    assert page.replies == [VERSION_1["replies"][0][1]["reply"]["text"]]
    assert page.draft == ("And then?", ["note.txt"])
    assert page.legend["folded"] > 0

    page.configure()
    page.ask("")
    asked = proxy.bodies[-1]
    assert (asked["temperature"], asked["max_tokens"]) == (0, 8)
    assert asked["messages"][0] == {"role": "system", "content": "Be brief."}
    assert asked["messages"][1]["content"][0]["text"].startswith("The zebra hid the key.\n")
    assert asked["messages"][3]["content"][0] == {"type": "text", "text": "A note.\n", "source": "note.txt"}
    assert page.problem == ""


def test_the_upgrade_keeps_every_turn_in_order(browser, proxy):
    [[_, asked]], [[_, answered]] = VERSION_1["questions"], VERSION_1["replies"]
    ids = [9, 10, 200]
    old = VERSION_1 | {
        "questions": [[n, {"id": n, "question": asked["question"] | {"text": f"q{n}"}}] for n in ids],
        "replies": [[n, answered | {"id": n}] for n in ids],
    }
    page = open_stored(browser, proxy, 1, old)
    assert page.questions == ["q9", "q10", "q200"]
    assert page.stored() == {
        "chats": [[9, {"id": 9, "title": "q9", "model": None, "changed": 200}]],
        "questions": [[[9, n], value] for n, value in old["questions"]],
        "replies": [[[9, n], value] for n, value in old["replies"]],
        "values": old["values"],
    }


def test_version_1_with_no_turn_gets_no_chat(browser, proxy):
    page = open_stored(browser, proxy, 1, VERSION_1 | {"questions": [], "replies": []})
    assert (page.chats, page.draft, page.problem) == ([], ("And then?", ["note.txt"]), "")


def test_the_chats_of_version_2_go_on(browser, proxy):
    page = open_stored(browser, proxy, 2, VERSION_2)
    assert page.chats == ["Where is the zebra?", "Who hid the key?"]
    page["summary"].click()
    page["figcaption button"].click()
    assert page["#viewer-title"].text == "report.pdf, pages 1-2"
    assert "The zebra hid the key." in "".join(page.texts("mark"))
    assert page.texts(".place") == ["page 1", "page 2", "page 3"]
    page["#close-viewer"].click()
    page.ask("")
    sources = [part.get("source") for part in proxy.bodies[-1]["messages"][1]["content"]]
    assert sources == ["report.pdf, page 1", "report.pdf, page 2", "report.pdf, page 3", None]

    page.switch("Who hid the key?")
    assert (page.questions, page.problem) == (["Who hid the key?"], "")


def test_a_newer_release_takes_the_storage_over(page):
    page.script(FILL, 3, {})
    page.ask("the tide")
    assert "belongs to a newer Longwave" in page.problem
    page.reload()
    page.wait(lambda: "belongs to a newer Longwave" in page.problem)
    page.configure(max_tokens=8)
    page.ask("the ship")
    assert page.questions == ["the ship"]
