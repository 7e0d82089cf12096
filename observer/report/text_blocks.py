"""Blocks of denials for a terminal: in the lines that there are, or in full."""

from collections.abc import Iterator

from observer.diagnosis.case import BY_HAND
from observer.report.blocks import Block, gather
from observer.report.labels import first_of
from observer.report.text_lines import command_lines, denial_line, setting_lines
from observer.report.view import View
from observer.terminal import WIDTH, clip, paint, plural, printable, width, wrap

INDENT = " " * 7
ROOM = WIDTH - len(INDENT)
NAMES_TRIED, LONGEST_NAME, MACHINES_NAMED = 9, 56, 3


def fitted(view: View, room: int) -> Iterator[str]:
    """Each block gets a line, in up to half of the room. Remedies come next, and then examples."""
    blocks = view.blocks[: room // 2]
    for block in view.blocks[len(blocks) :]:
        if _is_next(view, block):
            blocks[-1] = block
    rest = sum(block.count for block in view.blocks) - sum(block.count for block in blocks)
    remedies = [[] if b.excuse or _is_next(view, b) else [*_remedy(b)] for b in blocks]
    room -= len(blocks)
    if rest or sum(map(len, remedies)) > room:
        room -= 1
    kept, room = _within(remedies, room)
    examples, _ = _within([[*_example(view, block)] for block in blocks], room)
    for block, example, remedy in zip(blocks, examples, kept, strict=True):
        yield denial_line(view.labels.line(block.denials), excuse=block.excuse)
        yield from example + remedy
    cut = [plural(rest, "more denial")] if rest else []
    if bare := sum(whole != shown for whole, shown in zip(remedies, kept, strict=True)):
        cut.append(f"what to do about {bare} of these")
    if cut:
        yield f"{INDENT}--verbose has {', and '.join(cut)}."


def _within(parts: list[list[str]], room: int) -> tuple[list[list[str]], int]:
    """Each part whole or not at all, and the room that is left."""
    kept = []
    for part in parts:
        kept.append(part if len(part) <= room else [])
        room -= len(kept[-1])
    return kept, room


def in_full(view: View, blocks: list[Block], verbose: bool = True) -> Iterator[str]:
    """Every denial, however long that gets."""
    for block in _apart(blocks) if verbose else blocks:
        for denial in block.denials:
            line = view.labels.line([denial])
            yield (head := denial_line(line, denial.remedy.alarm))
            if printable(line.target) not in head:
                yield from wrap(line.target, INDENT)
            if len(denial.group.machines) > 1:
                yield from wrap(f"on {view.labels.machines(denial, MACHINES_NAMED)}", INDENT)
            yield from _typed(denial.group.command)
        if len(block.denials) > 1:
            yield paint(f"{INDENT}For these {len(block.denials):,}:", bold=True)
        yield from _remedy(block, verbose)
        remedy = block.first.remedy
        if verbose and len(block.denials) == 1 and remedy.fix and remedy.setting:
            yield from (INDENT + BY_HAND, *setting_lines(remedy.setting, INDENT))


def _apart(blocks: list[Block]) -> Iterator[Block]:
    """Where each denial's own remedy says more, it takes the place of the general one."""
    for block in blocks:
        if block.has_own_texts:
            yield from (alone for denial in block.denials for alone in gather([denial]))
        else:
            yield block


def _example(view: View, block: Block) -> Iterator[str]:
    """The command of one denial, or the targets of several, unless the remedy names them."""
    if len(block.denials) == 1:
        yield from _typed(block.first.group.command)
    elif len(block.commands) != 1 or block.topic == "set-up" or _is_next(view, block):
        targets = map(view.labels.target, block.denials)
        names = [clip(target, LONGEST_NAME, keep_end=True) for target in targets]
        texts = (first_of(names, most) for most in range(NAMES_TRIED, 0, -1))
        yield INDENT + next(text for text in texts if width(text) <= ROOM)


def _remedy(block: Block, verbose: bool = False) -> Iterator[str]:
    yield from wrap(block.text, INDENT)
    # The line that counts a second one would take its room.
    most = None if verbose or len(block.commands) + len(block.settings) <= 2 else 1
    commands, settings = block.commands[:most], block.settings[:most]
    for command in commands:
        yield from command_lines(command, INDENT)
    for setting in settings:
        yield from setting_lines(setting, INDENT)
    if more := len(block.commands) + len(block.settings) - len(commands) - len(settings):
        yield f"{INDENT}and {more:,} more like it (--verbose)"


def _is_next(view: View, block: Block) -> bool:
    return view.step is not None and view.step.block is block


def _typed(command: str | None) -> Iterator[str]:
    if command:
        yield f"{INDENT}$ {clip(command, ROOM - 2)}"
