"""The entry point."""

import gc
import sys


def main() -> None:
    # `run` stands between the user and the client's start, so it does without click.
    if sys.argv[1:3] == ["run", "--"] and sys.argv[3:]:
        from observer.agents.registry import launch

        launch(sys.argv[3:])

    # Start-up makes many objects and no garbage.
    gc.set_threshold(100_000)
    from observer.cli.main import run

    status = run(sys.argv[1:])
    # Freeing every object one by one would only delay the exit.
    gc.freeze()
    sys.exit(status)


if __name__ == "__main__":
    main()
