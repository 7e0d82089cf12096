"""Single lines of the terminal report, each fitted to its width."""

from collections.abc import Iterator, Sequence

from observer.report.blocks import Command
from observer.report.labels import Line
from observer.terminal import WIDTH, clip, json_lines, paint, printable, width

STAMP, LEAST_FOR_TARGET = 34, 36


def denial_line(line: Line, alarm: bool = False, excuse: str | None = None) -> str:
    """The target matters more than the notes, and they give way whole."""
    lead = f"{'!' if alarm else ' '}{line.count:>5} {line.kind} "
    right = stamp(line.when, line.where)
    room = WIDTH - len(lead) - width(right) - 2
    notes = [*line.notes, excuse] if excuse else line.notes
    tails = [clip(f" ({', '.join(notes[start:])})", WIDTH) for start in range(len(notes))]
    spare = room - min(width(line.target), LEAST_FOR_TARGET)
    tail = next((tail for tail in tails if width(tail) <= spare), tails[-1] if tails else "")
    tail = clip(tail, room // 2) if width(tail) > spare else tail
    target = clip(line.target, room - width(tail), keep_end=True)
    gap = " " * (room - width(target + tail) + 2) if right else ""
    head = paint(lead + target, "red" if alarm else None, bold=not excuse)
    return head + paint(tail + gap + right, dim=True)


def stamp(when: str, where: Sequence[str]) -> str:
    return f"{clip(', '.join(where), STAMP - 1 - len(when))} {when}".strip()


def command_lines(words: Command, indent: str) -> Iterator[str]:
    """A shell joins these lines again. A word that is too long stays whole."""
    line = indent + words[0]
    for word in words[1:]:
        if width(f"{line} {word} \\") > WIDTH:
            yield paint(f"{line} \\", "cyan")
            line = f"{indent} "
        line += f" {word}"
    yield paint(line, "cyan")


def setting_lines(setting: str, indent: str) -> Iterator[str]:
    return (paint(printable(line), "cyan") for line in json_lines(setting, indent))
