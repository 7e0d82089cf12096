"""Enough history for an entry to be called unused."""


def days_of_work(session, verdicts=(), days=3, commands=7):
    """Commands that reach no host, on days that end with the session's own."""
    session.time -= days * 86400
    for _ in range(days):
        session.time += 86400
        for _ in range(commands):
            session.bash("ls", verdicts=verdicts)
