"""Load the part that needs OpenTelemetry's packages, which are an extra."""

from typing import TYPE_CHECKING

from observer.errors import USAGE, Refusal

if TYPE_CHECKING:
    from observer.otlp.wire import Wire


def wire() -> "Wire":
    try:
        from observer.otlp.wire import Wire
    except ImportError as error:
        raise Refusal(
            "OTLP needs the extra `otlp`: in the clone, run `pipx install --force '.[otlp]'`",
            USAGE,
        ) from error
    return Wire()
