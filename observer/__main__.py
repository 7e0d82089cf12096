"""The entry point."""

import atexit
import gc
import os
import sys


def main() -> None:
    # `run` stands between the user and the client's start, so it does without click.
    if sys.argv[1:3] == ["run", "--"] and sys.argv[3:]:
        from observer.agents.registry import launch

        launch(sys.argv[3:])

    # Start-up makes many objects and no garbage.
    gc.set_threshold(100_000)
    # Freeing every object one by one would only delay the exit. The first handler runs last.
    statuses: list[int] = []
    atexit.register(lambda: statuses and os._exit(statuses[0]))
    from observer.cli.main import run

    statuses.append(run(sys.argv[1:]))
    sys.exit(statuses[0])


if __name__ == "__main__":
    main()
