"""The chat page, as a user handles it."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from selenium.webdriver import ActionChains, Chrome, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.remote.webelement import WebElement
from selenium.webdriver.support.wait import WebDriverWait
from serving import PATIENCE

STORED = """
const done = (request) => new Promise((resolve) => (request.onsuccess = () => resolve(request.result)));
const database = await done(indexedDB.open(`longwave ${new URL(".", location).pathname}`));
const tables = {};
for (const name of database.objectStoreNames) {
  const table = database.transaction(name).objectStore(name);
  const [keys, values] = await Promise.all([done(table.getAllKeys()), done(table.getAll())]);
  tables[name] = keys.map((key, i) => [key, values[i]]);
}
database.close();
return JSON.stringify(tables);
"""


class ChatPage:
    def __init__(self, browser: Chrome) -> None:
        self.browser = browser

    def __getitem__(self, selector: str) -> WebElement:
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def script(self, source: str, *args: object) -> Any:
        return self.browser.execute_script(source, *args)

    def texts(self, selector: str) -> list[str]:
        return self.script(
            "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector
        )

    def wait(self, condition: Callable[[], object]) -> Any:
        return WebDriverWait(self.browser, PATIENCE, poll_frequency=0.02).until(lambda _: condition())

    def open(self, url: str) -> "ChatPage":
        self.browser.get(url)
        self.wait(self["#message"].is_enabled)
        return self

    def reload(self) -> None:
        # A read waits for the writes before it, as a user's slower hand would.
        self.script("return import('./store.js').then(store => store.loadValue(''))")
        self.browser.refresh()
        self.wait(self["#message"].is_enabled)

    def stored(self) -> Any:
        """The keys and values of each table in the browser's database."""
        return json.loads(self.script(STORED))

    def switch(self, title: str) -> None:
        self[f"#chat-list .title[title='{title}']"].click()
        self.wait(lambda: self.texts("[aria-current=true]") == [title])

    def paste(self) -> None:
        before = self.draft
        self["#message"].send_keys(Keys.CONTROL, "v")
        self.wait(lambda: self.draft != before)

    def press(self, *keys: str) -> None:
        if self.browser.name == "firefox":
            self.script("return document.activeElement").send_keys(*keys)
        else:
            ActionChains(self.browser, duration=0).send_keys(*keys).perform()

    def configure(self, **fields: object) -> None:
        self["#open-settings"].click()
        for name, value in fields.items():
            self.script("arguments[0].value = arguments[1]", self[f"#{name.replace('_', '-')}"], str(value))
        self["#settings .primary"].click()

    def attach(self, *paths: Path) -> None:
        self["#picker"].send_keys("\n".join(map(str, paths)))
        self.wait(lambda: not self.texts("#attached progress"))

    def submit(self, text: str) -> None:
        self["#message"].send_keys(text, Keys.ENTER)

    def settle(self) -> None:
        self.wait(lambda: self.texts("#send") == ["Send"])

    def ask(self, text: str) -> None:
        self.submit(text)
        self.settle()

    def act(self, selector: str) -> None:
        self[selector].click()
        self.settle()

    @property
    def questions(self) -> list[str]:
        return self.texts(".question .text")

    @property
    def replies(self) -> list[str]:
        return self.texts(".reply > .markdown")

    @property
    def said(self) -> str:
        """The last reply, before it was parsed as Markdown."""
        return self.texts("#announcer")[0]

    @property
    def chats(self) -> list[str]:
        return self.texts("#chat-list .title")

    @property
    def draft(self) -> tuple[str, list[str]]:
        return str(self["#message"].get_property("value")), self.texts("#attached .name")

    @property
    def problem(self) -> str:
        return self["#problem-words"].text

    @property
    def legend(self) -> dict[str, int]:
        return {
            words[1]: int(words[0].replace(",", "")) for words in map(str.split, self.texts("#memory li"))
        }
