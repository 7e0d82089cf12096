"""Write what goes with a change of settings: directories, files of ours, a line of config."""

import codecs
import os
from contextlib import ExitStack
from pathlib import Path

from observer import locations
from observer.agents.drafts import Draft
from observer.changes import writing


def missing_directories(draft: Draft) -> list[Path]:
    """Those that `make` would make, each after its parents."""
    wanted = (*draft.directories, *draft.private, *(path.parent for path in draft.first_lines))
    paths = (path for directory in wanted for path in (*reversed(directory.parents), directory))
    return [path for path in dict.fromkeys(paths) if not path.is_dir()]


def make(draft: Draft, litter: ExitStack) -> None:
    for directory in draft.private:
        # A command may have put a link in place of the directory that it can write.
        if directory.is_symlink():
            directory.unlink()
        writing.make_directory(directory, litter, 0o700)
        locations.make_private(directory)
    for directory in (*draft.directories, *(path.parent for path in draft.first_lines)):
        writing.make_directory(directory, litter)
    for path, content in draft.generated.items():
        if not path.exists():
            litter.callback(path.unlink, missing_ok=True)
        elif path.read_bytes() == content:
            continue
        writing.put(path, content)


def add_first_line(path: Path, line: str) -> None:
    target = Path(os.path.realpath(path))
    text = target.read_bytes() if target.exists() else b""
    mark = codecs.BOM_UTF8 if text.startswith(codecs.BOM_UTF8) else b""
    writing.put(target, mark + f"{line}\n".encode() + text.removeprefix(mark))


def remove_line(path: Path, line: str) -> None:
    """A file with nothing else in it goes too."""
    target = Path(os.path.realpath(path))
    if not target.exists():
        return
    text = target.read_bytes()
    rest = text.replace(f"{line}\n".encode(), b"", 1)
    if rest == text:
        return
    if rest or path.is_symlink():
        writing.put(target, rest)
    else:
        target.unlink()
