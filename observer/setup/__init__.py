"""Set up a sandbox in which the user's tools work. Nothing here writes: it fills in a draft.

- `caches.is_set_up(agent)` tells whether this profile has the caches and variables that only
  sandboxed commands use.
- `caches.add_to(draft)` adds them to a draft of the user's settings: the directory, its one grant,
  the sourced file and its write-deny. `changes.applying.apply` writes all of it, and `undo` takes
  it back. It takes effect in sessions that start afterwards.
"""
