"""Read the saved stderr of `srt --debug`, which runs one command in Claude Code's sandbox.

It has no times and no exit status, and does not say which paths were hidden.
"""

from collections.abc import Iterator

from msgspec import Struct

from collectors.caching import pattern
from collectors.claude.verdicts import SOURCE, VerdictParser
from collectors.filepolicy import FilePolicy
from collectors.inference import quick
from collectors.inference.diagnosis import diagnose
from collectors.inference.run import Platform, Run
from collectors.records import ANSWERED, Batch, Capture, Command
from collectors.redact import redact_command
from collectors.sightings import of_denial

DEBUG = "[SandboxDebug] "
COMMAND = r"(?:Command string mode \(-c\)|Original command): "
WRITABLE = r"\[Sandbox Linux\] Processing write path: (.*) -> (.*)"
MAYBE_HIDDEN = "a file was refused, and srt does not log which ones it hides"
# Of a command's text, and of its output, this many lines are read at a time.
MOST_LINES = 5000


class Invocation(Struct):
    call: str
    text: list[str]
    output: list[str] = []
    writable: list[str] = []
    project: str | None = None
    platform: Platform = "linux"
    is_typing: bool = True

    def add(self, line: str) -> None:
        _, is_debug, message = line.partition(DEBUG)
        self.is_typing = self.is_typing and not is_debug and len(self.text) < MOST_LINES
        if not is_debug:
            (self.text if self.is_typing else self.output).append(line)
        elif message.startswith("[Sandbox macOS]"):
            self.platform = "macos"
        elif granted := pattern(WRITABLE).match(message):
            self.writable.append(granted[2])
            self.project = granted[2] if granted[1] == "." else self.project

    def take(self) -> Batch:
        written, output, self.output = "\n".join(self.text), "\n".join(self.output), []
        policy = FilePolicy(writable=tuple(self.writable)) if self.writable else None
        # Only an error's words can tell that it failed.
        status = int(quick.may_tell(output, written, False))
        found = diagnose(
            output, Run(written, status, self.project, self.project, policy, self.platform)
        )
        suspicion = found.suspicion and found.suspicion.value
        if self.platform == "linux" and "Permission denied" in output:
            suspicion = MAYBE_HIDDEN
        command = Command(
            self.call, 0, 0, ANSWERED + bool(suspicion), True, "sandboxed", None,
            redact_command(written), None, self.project, None, "srt", None, None, suspicion,
        )  # fmt: skip
        return Batch(
            [of_denial(SOURCE, None, None, written, command, d, "inferred") for d in found.denials],
            [command],
            [Capture(self.call, "verdicts", 0, 0)],
        )


def read(name: str, data: Iterator[bytes]) -> Iterator[Batch]:
    verdicts, current, count = VerdictParser(name), None, 0
    for block in data:
        verdicts.feed(block)
        batch = verdicts.take()
        for line in block.decode(errors="replace").removesuffix("\n").split("\n"):
            begun = line.startswith(DEBUG) and pattern(COMMAND).match(line, len(DEBUG))
            if current and (begun or len(current.output) >= MOST_LINES):
                batch.extend(current.take())
            if begun:
                count += 1
                current = Invocation(f"srt:{name}:{count}", [line[begun.end() :]])
            elif current:
                current.add(line)
        yield batch
    if current:
        yield current.take()
