"""What it takes for a proposal to be ready."""

NEEDED_COVERAGE, NEEDED_DAYS = 0.95, 3


def percent(share: float) -> str:
    """Rounded down, so that nothing short of all reads as 100%."""
    return f"{int(share * 100 + 1e-9)}%"
