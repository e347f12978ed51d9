"""Headless Chromium and Firefox, and the real server with a tiny model."""

import shutil

import pytest
import serving
import tiny_model
from chat_page import ChatPage
from firefox import running_firefox
from program import SMALL_STATE, Program
from proxy import running_proxy
from selenium import webdriver

PHONE_WIDTH = 320


def pytest_configure(config):
    config.addinivalue_line("markers", "chromium: not in Firefox, since it needs more of the driver")


def installed(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.fail(
        f"{names[0]} is missing: run scripts/packages.sh browser"
    )


@pytest.fixture(scope="session")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="session")
def firefox(tmp_path_factory, downloads):
    program = installed("firefox-esr", "firefox")
    with running_firefox(program, tmp_path_factory.mktemp("profile"), downloads) as driver:
        yield driver


@pytest.fixture(scope="session")
def chromium(downloads):
    options = webdriver.ChromeOptions()
    options.binary_location = installed("chromium", "chromium-browser")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    for argument in [
        "--headless",
        "--window-size=1100,800",
        "--no-sandbox",  # containers have none to offer, and only our own page is opened
        "--disable-dev-shm-usage",
        "--disable-component-update",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]:
        options.add_argument(argument)
    # Given both programs, Selenium looks for none to download.
    with webdriver.Chrome(options, webdriver.ChromeService(installed("chromedriver"))) as driver:
        yield driver


def pytest_generate_tests(metafunc):
    if "browser" in metafunc.fixturenames:
        is_special = metafunc.definition.get_closest_marker("chromium")
        metafunc.parametrize(
            "browser", ["chromium"] if is_special else ["chromium", "firefox"], indirect=True
        )


@pytest.fixture
def browser(request):
    """Fails the test on an uncaught exception, or on anything that the security policy blocked."""
    driver = request.getfixturevalue(request.param)
    yield driver
    driver.get("about:blank")
    if request.param == "firefox":
        assert driver.take_errors() == []
    else:
        assert [entry for entry in driver.get_log("browser") if entry["source"] != "network"] == []


@pytest.fixture
def phone(browser):
    """Makes the browser a small phone, and gives its width."""
    metrics = {"width": PHONE_WIDTH, "height": 568, "deviceScaleFactor": 1, "mobile": True}
    first = browser.current_window_handle
    browser.switch_to.new_window()
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    browser.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": True})
    yield PHONE_WIDTH
    browser.close()
    browser.switch_to.window(first)


@pytest.fixture(scope="session")
def engine(longwave, tiny):
    """The program, set up like the server."""
    return Program(longwave.path, "-m", tiny, "-t", 1, *SMALL_STATE)


@pytest.fixture(scope="session")
def serve(longwave, tiny):
    def start(*options, model=tiny):
        return serving.serve(longwave.command("serve", "-m", model, "-t", 1, *SMALL_STATE, *options))

    return start


@pytest.fixture(scope="session")
def server(serve):
    with serve() as started:
        yield started


@pytest.fixture
def proxy(server):
    with running_proxy(server.port) as started:
        yield started


@pytest.fixture
def page(browser, proxy):
    """A new chat behind the proxy, with short greedy replies."""
    opened = ChatPage(browser).open(proxy.url)
    opened.configure(temperature=0, max_tokens=8)
    return opened


@pytest.fixture(scope="session")
def story(tmp_path_factory):
    """A text that does not fit in the state."""
    path = tmp_path_factory.mktemp("texts") / "story.txt"
    path.write_text(f"The zebra hid the key.\n{tiny_model.prose(60)}", encoding="utf-8")
    return path
