"""The earlier place of `observer.changes.editing`."""

from observer.changes.editing import require_valid, reverted

__all__ = ["require_valid", "reverted"]
