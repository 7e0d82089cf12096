"""The earlier place of `observer.changes.history`."""

from observer.changes.history import apply, plan_undo, undo

__all__ = ["apply", "plan_undo", "undo"]
