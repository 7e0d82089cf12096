import os
import pty
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import click
import pytest

from observer import __version__
from observer.cli.main import observer
from observer.config import Config
from scripts import generate_docs
from tests.support.home import OBSERVER, wait_for
from tests.support.needs import ROOT, need


@pytest.mark.parametrize(
    "words", [words for words, _ in generate_docs.walk(observer)], ids=" ".join
)
def test_every_help_has_an_example_that_parses(home, words):
    text = home.run(*words, "--help").stdout
    examples = [
        line[line.index("observer ") :]
        for line in text.partition("Example")[2].split("\n\n")[0].splitlines()[1:]
    ]
    assert examples
    for example in examples:
        _, *arguments = shlex.split(example.partition("|")[0].removesuffix(')"'))
        assert arguments[: len(words)] == list(words)
        command = observer
        while isinstance(command, click.Group):
            command = command.get_command(None, arguments.pop(0))
        command.make_parser(generate_docs.context_of(command)).parse_args(arguments)


@pytest.mark.parametrize("name", generate_docs.PAGES)
def test_the_generated_pages_are_current(name):
    assert (ROOT / "docs" / name).read_text() == generate_docs.PAGES[name](), (
        "run python -m scripts.generate_docs"
    )


def exit_on_a_full_disk(home, words, *streams):
    need(os.path.exists("/dev/full"), "/dev/full")
    with open("/dev/full", "w") as full:
        chosen = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
        return home.start(*words.split(), **chosen | dict.fromkeys(streams, full)).wait()


@pytest.mark.parametrize("streams", [["stdout"], ["stdout", "stderr"]], ids="+".join)
@pytest.mark.parametrize(
    "words",
    ["report", "report --json", "events", "hosts --csv", "propose", "doctor", "status", "config", "init --apply --yes", "completion zsh", "--help", "--version"],
)  # fmt: skip
def test_an_answer_that_cannot_be_written_is_no_verdict(home, words, streams):
    home.session().refuse("a.test", verdicts=[])
    assert exit_on_a_full_disk(home, words, *streams) == 2
    assert not home.settings_file.exists()


@pytest.mark.parametrize(
    ("words", "status"),
    [("report --nonsense", 4), ("undo --yes", 1), ("init --apply --yes", 0), ("report", 1)],
)
def test_a_remark_that_cannot_be_written_changes_no_exit_code(home, words, status):
    home.session().refuse("a.test")
    assert exit_on_a_full_disk(home, words, "stderr") == status


def test_version(home):
    assert __version__ in home.run("--version").stdout


def test_bash_completes_commands_and_options(home):
    script = f"""PATH="{Path(OBSERVER).parent}":$PATH; eval "$(observer completion bash)"
        try() {{ COMP_WORDS=(observer "$@"); COMP_CWORD=$#; COMPREPLY=(); _observer_completion observer; echo "${{COMPREPLY[@]}}"; }}
        try pr; try report --source j"""
    if sys.platform == "darwin":
        pytest.skip("needs bash 4.4")
    assert (
        subprocess.check_output(["bash", "-c", script], env=home.env, text=True)
        == "propose probe\njournald\n"
    )


def test_the_demo_has_a_report_and_a_proposal_and_touches_nothing(home):
    home.settings({"sandbox": {"network": {"deniedDomains": ["packages.test"]}}})
    home.configure("not = toml = at all")
    done = home.run("demo", env={"SANDBOX_RUNTIME": "1"})
    assert done.returncode == 0 and not home.state.exists()
    for words in (
        "VIOLATIONS: 15 denials",
        "this is a credential",
        "READY",
        "  packages.test: reached 4 times",
    ):
        assert words in done.stdout
    assert max(map(len, done.stdout.splitlines())) <= 80


def test_the_readme_shows_real_output(home):
    shown = (ROOT / "README.md").read_text().partition("```text\n")[2].partition("```")[0]
    output = home.run("demo").stdout
    assert shown.count("\n") > 10 and shown in output


def test_config_prints_what_config_toml_can_hold(home):
    home.configure('[[ignore]]\ntarget = "a\\\\.b"\n', sources=["claude"], retention_days=7)
    text = home.run("config").stdout
    assert (
        str(home.config) in text
        and str(home.state) in text
        and tomllib.loads(text)["retention_days"] == 7
    )
    home.config.write_text(text)
    assert home.run("config").stdout == text


def test_purge_deletes_only_ours_and_asks_first(home):
    home.run("init", "--apply", "--yes")
    settings, mine = home.settings_file.read_bytes(), home.file("state/mine.txt", "x")
    assert home.run("purge").returncode == 1 and (home.state / "store.db").exists()
    with home.start("daemon", stderr=subprocess.PIPE) as daemon:
        daemon.stderr.readline()
        assert "daemon is running" in home.run("purge", "--yes").stderr
        daemon.terminate()
    assert home.run("purge", "--yes").returncode == 0
    assert list(home.state.iterdir()) == [mine] and home.settings_file.read_bytes() == settings


def test_a_long_ingest_shows_progress_only_on_a_terminal(home):
    row = b"Sandbox: git(7) deny(1) mach-lookup a\n"
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    home.env["TERM"] = "xterm"

    def shown():
        process.stdin.write(row * 30_000)
        try:
            return b"records so far" in os.read(ours, 65536)
        except BlockingIOError:
            return False

    with home.start(
        "report", "--from", "-", stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=theirs
    ) as process:
        wait_for(shown)
        process.kill()
    assert home.run("report", "--from", "-", input=row.decode() * 100_000).stderr == ""


def test_the_manual_has_every_config_key_and_no_dead_link():
    manual = (ROOT / "docs" / "configuration.md").read_text()
    assert [key for key in Config.__struct_fields__ if f"| `{key}` |" not in manual] == []
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for name, anchor in re.findall(r"\]\(([\w/]*(?:\.md)?)(?:#([\w-]+))?\)", page.read_text()):
            headings = re.findall(r"(?m)^#+ (.+)", (page.parent / (name or page)).read_text())
            assert not anchor or anchor in [text.lower().replace(" ", "-") for text in headings]
