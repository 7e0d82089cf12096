"""Which programs are a developer's tools, and which denials are harmless."""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from itertools import repeat

from observer.config import Config, Ignore
from observer.events.event import Event
from observer.grants.hosts import PROBE_HOST

# The native client is logged under its version.
TOOLS = r"""
    claude | \d+\.\d+\.\d+ | srt | sandbox-exec | bwrap | apply-seccomp | (?:ba|da|z|fi|k)?sh
    | awk | base64 | cat | chmod | cp | date | diff | env | find | grep | head | jq | ln | ls
    | mkdir | mktemp | mv | ps | rg | rm | rmdir | sed | sort | tail | tar | tee | touch | unzip
    | xargs | curl | wget | nc | socat | ssh | ssh-\w+ | scp | rsync | dig | openssl | gpg
    | git | git-[\w-]+ | gh | glab | hg | op | docker | docker-\w+ | podman | kubectl | helm
    | terraform | aws | gcloud | az | brew | make | cmake | ninja | bazel | cc | gcc | g\+\+
    | clang(?:\+\+)? | ld | [Pp]ython[\d.]* | pip[\d.]* | pipx | uvx? | poetry | conda | pytest
    | ruff | mypy | node | npm(?:\ .*)? | npx | pnpm | yarn | bunx? | deno | tsc | esbuild | jest
    | watchman | go | gopls | cargo | rustc | rustup | java | javac | mvn | gradle | kotlinc
    | ruby | gem | bundle | perl | php | composer | dotnet | swift | swiftc | swift-\w+
    | xcodebuild | xcrun | pod | psql | mysql | sqlite3 | redis-cli | open | osascript
"""
NOISE = [
    Ignore(
        operation="^mach-lookup$",
        target=r"^com\.apple\.(diagnosticd|analyticsd|logd|system\.notification_center)$",
    ),
    Ignore(
        operation="^sysctl-read$",
        target=r"^(kern\.iossupportversion|kern\.bootargs|security\.mac\.lockdown_mode_state)$",
    ),
    Ignore(operation="^system-info$", target=r"^vfs\.disk-space$"),
    Ignore(target=r"^(path:)?/dev/dtracehelper( |$)"),
    Ignore(operation="^file-(write|ioctl)", target=r"^(path:)?/dev/tty"),
    Ignore(target=r"^(/private/var/run/(syslog|mDNSResponder)$|com\.apple\.mDNSResponder)"),
    # The client's own note of the working directory. The command itself worked.
    Ignore(kind="file-write", target=r"^(/private)?/tmp/claude(-\d+)?/cwd-\w+$"),
]
# The target of each of our own tests has this in it.
SELF_TEST_WORD = "observer"
SELF_TEST_FILE = re.compile(r"/\.observer-(?:probe|canary)-[0-9a-f]{16}$")


def tool_test(config: Config) -> Callable[[str | None], bool]:
    @lru_cache(maxsize=4096)
    def is_tool(name: str | None) -> bool:
        return name in config.tools or bool(name and re.fullmatch(TOOLS, name, re.VERBOSE))

    return is_tool


@cache
def _noise_test(rules: tuple[Ignore, ...]) -> Callable[..., bool]:
    @lru_cache(maxsize=4096)
    def targets(kind: str, operation: str, process: str) -> list[re.Pattern[str]]:
        return [
            re.compile(rule.target or "")
            for rule in rules
            if rule.kind in (None, kind)
            and re.search(rule.operation or "", operation)
            and re.search(rule.process or "", process)
        ]

    @lru_cache(maxsize=1 << 14)
    def test(kind: str, operation: str | None, target: str | None, process: str | None) -> bool:
        patterns = targets(kind, operation or "", process or "")
        return any(map(re.Pattern.search, patterns, repeat(target or "")))

    return test


def noise_test(config: Config) -> Callable[[Event], bool]:
    test = _noise_test((*NOISE, *config.ignore))
    return lambda e: test(e.kind, e.operation, e.target, e.process)


def is_self_test(event: Event) -> bool:
    """What `probe` and the canary cause on purpose. Any command can call itself the probe."""
    target = event.target or ""
    if SELF_TEST_WORD not in target:
        return False
    return target.startswith(f"{PROBE_HOST}:") or bool(SELF_TEST_FILE.search(target))
