"""Headless Firefox, driven by Marionette, with those of Selenium's calls that the tests use."""

import contextlib
import json
import subprocess

from marionette_driver.marionette import Marionette
from serving import PATIENCE, wait_until

PREFERENCES = {
    "marionette.port": 0,  # any that is free
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
    "devtools.console.stdout.content": False,
    "fission.autostart": False,  # or each test would wait for a new process
}

# Uncaught exceptions, and what the security policy has blocked.
TAKE_ERRORS = """
const errors = Services.console.getMessageArray().filter((one) =>
  one instanceof Ci.nsIScriptError && one.flags === 0 && one.sourceName.startsWith("http://127.0.0.1"));
Services.console.reset();
return errors.map((one) => one.message);
"""


class Firefox:
    name = "firefox"

    def __init__(self, marionette):
        self.marionette = marionette
        self.get = marionette.navigate
        self.refresh = marionette.refresh
        self.find_element = marionette.find_element

    def execute_script(self, source, *args):
        body = f"return (async function () {{ {source} }}).apply(null, arguments)"
        return self.marionette.execute_script(body, args, sandbox=None, script_timeout=1000 * PATIENCE)

    def take_errors(self):
        with self.marionette.using_context("chrome"):
            return self.marionette.execute_script(TAKE_ERRORS)


@contextlib.contextmanager
def running_firefox(program, profile, downloads):
    preferences = PREFERENCES | {"browser.download.dir": str(downloads)}
    lines = [f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in preferences.items()]
    (profile / "user.js").write_text("".join(lines))
    options = [
        "--headless",
        "--marionette",
        "--remote-allow-system-access",
        "--no-remote",
        "--profile",
        profile,
    ]
    with subprocess.Popen(
        [program, *options], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        try:
            port = profile / "MarionetteActivePort"
            wait_until(lambda: process.poll() is not None or (port.exists() and port.read_text()), "Firefox")
            marionette = Marionette("127.0.0.1", int(port.read_text()))
            marionette.start_session({"strictFileInteractability": False})  # the picker is hidden
            marionette.set_window_rect(width=1100, height=800)
            yield Firefox(marionette)
            marionette.delete_session()
        finally:
            process.terminate()
