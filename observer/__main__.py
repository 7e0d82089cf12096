"""The entry point."""

import sys


def main() -> None:
    # `run` stands between the user and the client's start, so it does without click.
    if sys.argv[1:3] == ["run", "--"] and sys.argv[3:]:
        from observer.wrapper.launch import launch

        launch(sys.argv[3:])

    from observer.cli.main import run

    sys.exit(run(sys.argv[1:]))


if __name__ == "__main__":
    main()
