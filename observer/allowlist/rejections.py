"""Hosts that the user keeps out of the allowlist, until they accept them."""

from collections.abc import Sequence

from msgspec import Struct

from observer.agents.interface import Agent
from observer.confinement import confinement
from observer.errors import USAGE, Refusal
from observer.grants import domains
from observer.ingest import milestones

UNREADABLE = "the store cannot be read, and with it the hosts that you rejected"


class Choices(Struct, frozen=True):
    """What one run accepts, and what is rejected before it and after.

    It is not `complete` when the stored rejections cannot be read.
    """

    accepted: tuple[str, ...] = ()
    stored: frozenset[str] = frozenset()
    rejected: frozenset[str] = frozenset()
    complete: bool = True

    @property
    def lifted(self) -> frozenset[str]:
        return self.stored - self.rejected

    def against(self, entry: str) -> str | None:
        """The rejection of a host that an entry would open."""
        return next((name for name in sorted(self.rejected) if _overlaps(name, entry)), None)


def choose(agent: Agent, accept: Sequence[str] = (), reject: Sequence[str] = ()) -> Choices:
    accepted, refused = tuple(map(_spelled, accept)), set(map(_spelled, reject))
    for name in sorted(refused):
        if flaw := "it is every host" if name == "*" else domains.flaw(name):
            raise Refusal(f"--reject {name}: {flaw}", USAGE)
        if name in accepted:
            raise Refusal(f"give --accept or --reject for {name}, not both", USAGE)
    found = milestones.rejected(agent.source().origin)
    stored = frozenset(found or ())
    kept = {name for name in stored if not any(names(given, name) for given in accepted)}
    choices = Choices(accepted, stored, frozenset(kept | refused), found is not None)
    if (refused or choices.lifted) and (sign := confinement()):
        raise Refusal(f"run this in your own terminal: it is inside a sandbox ({sign})")
    return choices


def keep(agent: Agent, choices: Choices) -> None:
    if choices.rejected != choices.stored:
        added = choices.rejected - choices.stored
        milestones.revise_rejected(agent.source().origin, added, choices.lifted)


def names(given: str, entry: str) -> bool:
    """A name with no port stands for its entries on every port."""
    return given in (entry, domains.split_entry(entry)[0])


def _spelled(name: str) -> str:
    """As the proposal has it, where ports 80 and 443 are left out."""
    host, port = domains.split_entry(name.strip())
    return domains.entry_for(host.removesuffix("."), port)


def _overlaps(rejected: str, entry: str) -> bool:
    """Rejecting one odd port leaves the entry for the web ports alone."""
    (name, port), (other, other_port) = domains.split_entry(rejected), domains.split_entry(entry)
    if port and port != other_port:
        return False
    if name.startswith("*."):
        # That turns down the wildcard, and says nothing of the names under it.
        return name == other or domains.matches(other, name, None)
    return domains.matches(other, name, None)
