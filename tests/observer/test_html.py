import json
import os
import re
import shutil
import sys
import tomllib

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from tests.support import days
from tests.support.home import Home, wait_for
from tests.support.needs import PATH, need_tool

pytestmark = pytest.mark.xdist_group("browser")
HOSTILE = "</pre></title></svg><img src=x onerror=pwned=1><script>pwned=1</script>{{7*7}}\u202e\x1b"
SCREENS = {"laptop": (1280, 680), "phone": (375, 667)}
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


@pytest.fixture(params=SCREENS)
def screen(request, browser):
    """The browser at the size of a laptop, and then of a phone."""
    width, height = SCREENS[request.param]
    metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 500}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    yield browser
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    """The addresses of the demo's page, a typical day's and a large one."""
    found = {}
    for name, work in (("demo", None), ("day", days.typical_day), ("large", days.too_much)):
        home = Home(tmp_path_factory.mktemp(name))
        if work:
            work(home)
        command = ("report", "--window", "1d") if work else ("demo",)
        home.run(*command, "--html", home.path / "page.html")
        found[name] = (home.path / "page.html").as_uri()
    return found


def visible(page, selector):
    script = "return [...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility())"
    return page.execute_script(script, selector)


def texts(page, selector):
    return [element.text for element in visible(page, selector)]


def press(page, *keys):
    webdriver.ActionChains(page).send_keys(*keys).perform()


def visit(page, address, filtered_by=None):
    page.get("about:blank")
    page.get(address)
    if filtered_by:
        press(page, "/", filtered_by)


def clipboard(page):
    """What a paste gives, which needs no permission."""
    page.execute_script("document.body.append(document.createElement('textarea'))")
    box = page.find_elements(By.TAG_NAME, "textarea")[-1]
    box.send_keys(Keys.COMMAND if sys.platform == "darwin" else Keys.CONTROL, "v")
    return box.get_property("value")


def words_of(page, home, *arguments, **options):
    home.run("report", *arguments, "--html", home.path / "page.html", **options)
    visit(page, (home.path / "page.html").as_uri())
    return page.find_element(By.TAG_NAME, "body").text


def test_hostile_text_stays_text_and_nothing_is_fetched(page):
    assert page.execute_script("return window.pwned") is None
    assert (
        not page.find_elements(By.CSS_SELECTOR, "img, main b")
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
    stroke = page.find_element(By.CSS_SELECTOR, ".lane rect").value_of_css_property("stroke-width")
    assert float(stroke.removesuffix("px")) >= 4
    assert all(re.match(r"\w{3} \d\d|\d{4}-", tick) for tick in texts(page, ".ticks span"))
    page.find_element(By.CSS_SELECTOR, ".values summary").send_keys(Keys.ENTER)
    assert sum(int(value.split()[0]) for value in texts(page, ".values li")) == 3
    assert (
        bars["x"] - 10 <= gap["x"] <= bars["x"] + 2 * bars["width"]
        and blind["width"] > 10 * bars["width"]
    )
    text = page.find_element(By.TAG_NAME, "main").text
    assert (
        "Not ready for strict mode" in text and "reached.test" in text and "New hosts a day" in text
    )


def test_the_first_screen_of_a_large_page_has_the_alarms_and_their_reasons(screen, pages):
    visit(screen, pages["large"])
    assert texts(screen, "h1")[0].endswith("2 alarms")
    reasons = visible(screen, "#alarms .remedy > p")
    assert ["did its job" in reason.text for reason in reasons] == [True, True]
    height = screen.execute_script("return innerHeight")
    for element in (*reasons, *visible(screen, "#filter, nav [href='#unseen']")):
        assert element.rect["y"] + element.rect["height"] <= height
    size = screen.find_element(By.TAG_NAME, "html").get_property
    assert size("scrollWidth") == size("clientWidth") and size("scrollHeight") < 8000


def test_each_link_leads_to_its_section(screen, pages):
    visit(screen, pages["large"], "host7.example")
    for link in screen.find_elements(By.CSS_SELECTOR, "nav a"):
        link.send_keys(Keys.ENTER)
        (title,) = visible(screen, f"{link.get_property('hash')} h2")
        script = "return arguments[0].getBoundingClientRect().top"
        below = visible(screen, ".bar")[0].rect["height"]
        assert below <= screen.execute_script(script, title) < 600


@pytest.mark.parametrize(
    ("name", "typed", "target", "why"),
    [
        ("demo", "~/.netrc", "/home/dev/.netrc", []),
        ("day", "wheel17.whl", "~/.cache/uv/wheels", ["wheel17.whl"]),
        ("day", "~/.cache/uv/wheels/17/", "~/.cache/uv/wheels", ["wheel17.whl"]),
        ("day", "requirements sums.", "sums.example:443", ["pip install -r requirements.txt"]),
        ("large", "HOST7.example", "host7.example:443", []),
    ],
)
def test_the_filter_finds_it_and_shows_why(screen, pages, name, typed, target, why):
    visit(screen, pages[name], typed)
    assert texts(screen, ".row .target") == [target]
    shown = texts(screen, ".why")
    assert len(shown) == len(why) and all(map(str.endswith, shown, why))
    for section in visible(screen, "section:has(output)"):
        assert re.search(r" 1 of \d+ shown$", section.find_element(By.TAG_NAME, "h2").text)
    assert not [text for text in texts(screen, ".paste") if text.count(".example") > 1]
    screen.find_element(By.ID, "filter").send_keys(Keys.BACKSPACE * len(typed))
    assert not visible(screen, ".why, .body") and visible(screen, "#sources")


def test_a_filter_hides_no_gap_and_misses_no_path_that_is_not_listed(browser, home):
    session = home.session()
    session.bash("./build", days.read_only(*(f"/opt/tool/{n}/x" for n in range(300))), True)
    session.bash("./build", days.read_only(*(f"/opt/tool/{n}/y" for n in range(300))), True)
    session.write(b"broken\n")
    session.bash("ls")
    words_of(browser, home)
    press(browser, "/", "/opt/tool/299/y")
    assert texts(browser, ".why")[0].startswith("may match")
    assert "and 100 more" in texts(browser, ".body")[0]
    press(browser, " nothing")
    assert texts(browser, "h2") == ["Could not see"]
    assert "Nothing on this page matches" in texts(browser, "#filtered")[0]


def test_the_mouse_copies_the_one_command_for_twelve_hosts(screen, pages):
    visit(screen, pages["day"])
    (button,) = visible(screen, ".block:has(h3) .for-all button")
    button.click()
    wait_for(lambda: button.accessible_name == "Copied")
    assert sorted(clipboard(screen).removeprefix("observer fix ").split()) == sorted(days.HOSTS)


def test_the_keyboard_filters_and_copies_a_hosts_command_and_its_json(screen, pages):
    copied = []
    for tabs in (2, 3):
        visit(screen, pages["day"], "mirror.example:443")
        press(screen, Keys.TAB * tabs, Keys.ENTER)
        wait_for(lambda: screen.switch_to.active_element.accessible_name == "Copied")
        copied.append(clipboard(screen))
    assert copied[0] == "observer fix mirror.example"
    assert json.loads(copied[1]) == {"sandbox": {"network": {"allowedDomains": ["mirror.example"]}}}


def test_after_back_the_box_and_the_page_agree(browser, pages):
    visit(browser, pages["day"], "mirror.example:443")
    browser.get(pages["demo"])
    browser.back()
    wait_for(lambda: texts(browser, ".row .target") == ["mirror.example:443"])
    assert browser.find_element(By.ID, "filter").get_property("value") == "mirror.example:443"


def test_print_is_whole_or_says_that_it_is_not(browser, pages):
    def printed(typed, selector):
        visit(browser, pages["day"], typed)
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
        found = len(visible(browser, selector)), texts(browser, "#filtered")[0]
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": ""})
        return found

    assert printed(None, ".row") == (16, "")
    assert printed("mirror", ".row") == (1, "Filtered by “mirror”. This is not the whole report.")


def test_it_reads_without_javascript(browser, pages):
    browser.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": True})
    try:
        visit(browser, pages["day"])
        browser.find_element(By.CSS_SELECTOR, "#denials .more > summary").click()
        text = browser.find_element(By.TAG_NAME, "body").text
        assert not visible(browser, "input, button")
    finally:
        browser.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": False})
    assert all(f"{host}:443" in text for host in days.HOSTS) and "observer fix" in text


def test_the_theme_follows_the_system_and_the_button(browser, pages):
    def background(scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        return browser.find_element(By.TAG_NAME, "body").value_of_css_property("background-color")

    visit(browser, pages["demo"])
    dark, light = background("dark"), background("light")
    browser.find_element(By.ID, "theme").send_keys(Keys.ENTER)
    assert background("light") == dark != light


def test_the_allowlist_has_the_advice_of_propose(browser, pages):
    visit(browser, pages["demo"])
    assert "This is an example" in texts(browser, "header")[0]
    (text,) = texts(browser, "#allowlist")
    assert "sh build.sh" in text and "observer propose --accept telemetry.vendor.test\n" in text
    visit(browser, pages["day"])
    (text,) = texts(browser, "#settings")
    assert "This is an example" not in texts(browser, "header")[0]
    assert "~/.claude/settings.json (not ready)" in text and "propose --apply --force" in text


@pytest.mark.parametrize(
    ("env", "remedy"),
    [({}, "To fix it, run Claude"), ({"SANDBOX_RUNTIME": "1"}, "outside the sandbox")],
)
def test_a_page_that_could_not_look_has_its_remedy_and_no_zero(browser, home, env, remedy):
    if not env:
        (home.claude / "projects").rmdir()
    text = words_of(browser, home, env=env)
    assert "UNOBSERVABLE" in text and remedy in text and not visible(browser, "#timeline")
    assert not re.search(r"\b0 \w|No (Bash )?command ran|could see", text)


def test_background_rows_alone_are_not_headed_in_red(browser, home):
    def heading(row):
        words_of(browser, home, "--all", "--from", home.file("rows", f"Sandbox: {row}\n"))
        (title,) = visible(browser, "h1")
        return title.text.partition(":")[0], title.value_of_css_property("color")

    ours, other = (heading(f"{name}(7) deny(1) mach-lookup a") for name in ("git", "Weather"))
    assert (ours[0], other[0]) == ("VIOLATIONS", "ONLY BACKGROUND") and ours[1] != other[1]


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


def test_a_team_of_a_thousand_is_a_short_page_that_finds_each_machine(screen, home):
    days.team(home, 1000)
    text = words_of(screen, home, "--from", home.path / "team")
    assert "dev7.jsonl" in texts(screen, "#alarms")[0] and "propose --managed --from" in text
    size = screen.find_element(By.TAG_NAME, "html").get_property
    assert size("scrollWidth") == size("clientWidth") and size("scrollHeight") < 4000
    press(screen, "/", "dev987.")
    assert texts(screen, ".item.machine span")[:4] == ["m987 (dev987.jsonl)", "6", "60", "18"]


def test_the_filter_tells_two_agents_apart(browser, home):
    days.two_agents(home)
    assert "The allowlist for Claude Code" in words_of(browser, home)
    (allowlist,) = texts(browser, "#allowlist")
    assert re.search(r"Codex has an allowlist .*\nobserver propose --agent codex\n", allowlist)
    press(browser, "/", "codex c.test")
    command, setting = texts(browser, ".row .paste")
    assert command == "observer fix c.test --agent codex"
    assert tomllib.loads(setting)["features"]["network_proxy"]["domains"] == {"c.test": "allow"}
