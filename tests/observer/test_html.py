import json
import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from tests.support.needs import PATH, need_tool

pytestmark = pytest.mark.xdist_group("browser")
HOSTILE = "</pre></title></svg><img src=x onerror=pwned=1><script>pwned=1</script>{{7*7}}\u202e\x1b"
FLAGS = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    need_tool("chromium", "chromedriver")
    profile = tmp_path_factory.mktemp("chromium")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium", path=PATH)
    # Chromium does not start as root with its own sandbox on.
    for flag in (*FLAGS.split(), f"user-data-dir={profile}", *["no-sandbox"] * (os.geteuid() == 0)):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    options.set_capability("goog:loggingPrefs", {"performance": "ALL", "browser": "ALL"})
    service = webdriver.ChromeService(
        shutil.which("chromedriver", path=PATH), env={"HOME": str(profile), "PATH": PATH}
    )
    with webdriver.Chrome(options, service) as driver:
        yield driver


@pytest.fixture
def page(home, browser):
    session = home.session(cwd=f"/home/dev/{HOSTILE.replace('/', '')}")
    session.id = HOSTILE
    session.reach("reached.test", command=HOSTILE)
    session.refuse("a.test", reason=HOSTILE, verdicts=[])
    session.refuse('"><b>.test', verdicts=[])
    session.bash(
        HOSTILE,
        f"x: cannot create '/opt/{HOSTILE}{'w' * 200}': Read-only file system",
        True,
        verdicts=[],
    )
    session.unsandboxed(HOSTILE, retry=True)
    session.write(b"broken\n")
    session.bash("ls", verdicts=[])
    home.configure(sources=["claude", "auditd"], audit_log=f"/nonexistent/{HOSTILE[:-2]}")
    path = home.path / "report.html"
    assert home.run("report", "--html", path, "--process", f"|{HOSTILE[:60]}").returncode == 1
    assert path.stat().st_mode & 0o077 == 0
    browser.set_window_size(1100, 900)
    browser.get("about:blank")
    browser.get_log("performance")
    browser.get(path.as_uri())
    return browser


def visible(page, selector):
    return [
        element
        for element in page.find_elements(By.CSS_SELECTOR, selector)
        if element.is_displayed()
    ]


def test_hostile_text_stays_text_and_nothing_is_fetched(page):
    assert page.execute_script("return window.pwned") is None
    assert (
        not page.find_elements(By.CSS_SELECTOR, "img, b")
        and len(page.find_elements(By.TAG_NAME, "script")) == 1
    )
    text = page.execute_script("return document.body.textContent")
    assert text.count("<script>pwned=1</script>{{7*7}}\\u202e\\x1b") >= 5 and "\u202e" not in text
    messages = [json.loads(entry["message"])["message"] for entry in page.get_log("performance")]
    requests = [
        m["params"]["request"]["url"]
        for m in messages
        if m["method"] == "Network.requestWillBeSent"
    ]
    assert [url for url in requests if not url.startswith(("data:", "chrome"))] == [
        page.current_url
    ]
    assert page.get_log("browser") == []


def test_it_has_the_verdict_gaps_on_the_axis_and_the_proposal(page):
    assert page.find_element(By.TAG_NAME, "h1").text.startswith("VIOLATIONS: at least 3 denials")
    bars, gap, blind = (
        page.find_element(By.CSS_SELECTOR, s).rect
        for s in (".bars rect", ".lane rect", ".lane ~ .lane rect")
    )
    assert (
        bars["x"] - 10 <= gap["x"] <= bars["x"] + 2 * bars["width"]
        and blind["width"] > 10 * bars["width"]
    )
    text = page.find_element(By.TAG_NAME, "main").text
    assert (
        "Not ready for strict mode" in text and "reached.test" in text and "New hosts a day" in text
    )


def test_the_keyboard_filters_opens_and_switches_the_theme(page):
    def press(*keys):
        webdriver.ActionChains(page).send_keys(*keys).perform()

    def background():
        return page.find_element(By.TAG_NAME, "body").value_of_css_property("background-color")

    press("/", "curl a.test:443")
    assert len(visible(page, "details.item")) == 1 and not visible(page, ".paste")
    before = background()
    press(Keys.TAB, Keys.ENTER)
    assert background() != before
    press(Keys.TAB, Keys.ENTER)
    assert json.loads(visible(page, ".paste")[0].text) == {
        "sandbox": {"network": {"allowedDomains": ["a.test"]}}
    }


def test_it_fits_a_phone(page):
    metrics = {"width": 340, "height": 700, "deviceScaleFactor": 1, "mobile": True}
    page.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    page.execute_script(
        "for (const group of document.querySelectorAll('details')) group.open = true"
    )
    width = page.execute_script("return document.documentElement.scrollWidth")
    page.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    assert width == 340


def test_a_page_is_written_under_every_status_and_never_over_its_evidence(home):
    path = home.path / "report.html"
    for options, words in (
        ({}, "OK: no denials"),
        ({"env": {"SANDBOX_RUNTIME": "1"}}, "UNOBSERVABLE"),
    ):
        home.run("report", "--html", path, **options)
        assert f"<h1>{words}" in path.read_text()
    assert home.run("report", "--from", path, "--html", path).returncode == 4
    assert home.run("report", "--html", home.path / "no/such/dir.html").returncode == 2
