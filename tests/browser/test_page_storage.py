"""What the page keeps in the browser, from release to release. The sample must never be made anew."""

import json
from pathlib import Path

from chat_page import ChatPage

VERSION_1 = json.loads((Path(__file__).with_name("samples") / "version1.json").read_text(encoding="utf-8"))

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


def test_a_chat_of_version_1_goes_on(browser, proxy):
    browser.get(f"{proxy.url}icon.svg")
    tables = json.loads(json.dumps(VERSION_1).replace('"maxTokens":', '"added later": "", "maxTokens":'))
    browser.execute_script(FILL, 1, tables)
    page = ChatPage(browser).open(proxy.url)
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


def test_a_newer_release_takes_the_storage_over(page):
    page.script(FILL, 2, {})
    page.ask("the tide")
    assert "belongs to a newer Longwave" in page.problem
    page.reload()
    page.wait(lambda: "belongs to a newer Longwave" in page.problem)
    page.configure(max_tokens=8)
    page.ask("the ship")
    assert page.questions == ["the ship"]
