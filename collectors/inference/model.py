"""The shape of an entry in the table of tools. `~` is the home directory."""

from msgspec import Struct

from collectors.denial import Denial
from collectors.inference.platforms import Platform
from collectors.inference.suspicions import Suspicion


class Symptom(Struct, frozen=True):
    """An error whose words do not tell its cause. A line has the `hint`, and matches `pattern`.

    It shows the `denial`, whose target a group named `target` replaces. A denial of a hidden
    credential holds only if the policy hides its target. Failing that, it raises the `suspicion`.
    """

    hint: str
    denial: Denial | None = None
    suspicion: Suspicion | None = None
    pattern: str = ""
    platform: Platform | None = None
    # Whether it counts when the command worked.
    always: bool = False


class Place(Struct, frozen=True):
    """A directory that a tool writes to, with the `variable` or `flag` that moves it.

    One that `runs_later` holds programs that the user runs. The rest hold downloads and results.
    """

    linux: str
    macos: str
    variable: str | None = None
    flag: str | None = None
    runs_later: bool = False

    def on(self, platform: Platform) -> str:
        return self.macos if platform == "macos" else self.linux


class Tool(Struct, frozen=True):
    """`proxy` is the assignment that sends it through the proxy, which it otherwise ignores.

    `inside` is a flag or an assignment that keeps its work in the sandbox. `tokens` are the
    variables that log it in. A line that matches `noise` is no denial, and output that matches
    `own_sandbox` is about a sandbox of the tool's own.
    """

    name: str
    programs: tuple[str, ...]
    places: tuple[Place, ...] = ()
    config: tuple[str, ...] = ()
    config_variable: str | None = None
    tokens: tuple[str, ...] = ()
    proxy: str | None = None
    inside: str | None = None
    symptoms: tuple[Symptom, ...] = ()
    noise: str | None = None
    own_sandbox: str | None = None
