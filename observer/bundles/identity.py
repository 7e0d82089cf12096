"""The random id under which this machine exports."""

import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path

from observer import locations
from observer.errors import Refusal, describe

FILE = "machine-key"
SIZE = 32


def machine_id() -> str:
    return _derived("machine")


def profile_id(directory: str) -> str:
    """It is keyed, so nobody can find the home directory by trying names."""
    return _derived(f"profile {directory}")[:8]


def _derived(text: str) -> str:
    return hashlib.blake2s(os.fsencode(text), key=_key(), digest_size=8).hexdigest()


def _key() -> bytes:
    path = locations.state_dir() / FILE
    try:
        if not path.exists():
            _create(path)
        key = path.read_bytes()
    except OSError as error:
        raise Refusal(f"this machine's id cannot be kept: {describe(error)}") from error
    if len(key) != SIZE:
        raise Refusal(f"{path} is damaged. Delete it, and this machine gets a new id.")
    return key


def _create(path: Path) -> None:
    with tempfile.NamedTemporaryFile(dir=locations.make_private(path.parent), prefix=FILE) as file:
        file.write(os.urandom(SIZE))
        file.flush()
        os.fsync(file.fileno())
        # Of two first exports at once, both take the key that was linked first.
        with suppress(FileExistsError):
            os.link(file.name, path)
