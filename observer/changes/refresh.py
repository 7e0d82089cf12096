"""Renew the copies of tools' config in a directory. The script refresh.sh there runs this."""

import sys
from pathlib import Path

from observer.changes import writing
from observer.setup import copies


def refresh(directory: Path) -> None:
    for name, content in copies.current().items():
        writing.put(directory / name, content)


if __name__ == "__main__":
    refresh(Path(sys.argv[1]))
