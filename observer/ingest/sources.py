"""The sources that there are, and which of them to read."""

import os
from collections.abc import Sequence
from pathlib import Path

from collectors.absence import may_exist
from collectors.audit.auditlog import AuditLog, configured_log
from collectors.audit.journal import Journal
from collectors.records import Origin
from collectors.seatbelt.source import UnifiedLog
from collectors.source import AgentSource, Source
from observer.agents import registry
from observer.config import Config


def audit_log(config: Config) -> Path:
    return Path(config.audit_log).expanduser() if config.audit_log else configured_log()


def agents(config: Config) -> list[AgentSource]:
    return [agent.source() for agent in registry.every()]


def agents_in_use(config: Config) -> list[str]:
    """The names of those that this machine has, or else of the default one."""
    named = [name for name in registry.PACKAGES if name in (config.sources or ())]
    return named or [s.name for s in agents(config) if _is_expected(s)] or [registry.DEFAULT]


def agents_left_out(config: Config) -> list[str]:
    """`sources` may have been chosen before such an agent was installed."""
    if not config.sources:
        return []
    return [s.name for s in agents(config) if s.name not in config.sources and s.present()]


def _is_expected(source: Source) -> bool:
    """An agent's directory that was named, or that leads nowhere, is not one that is unused."""
    if source.present():
        return True
    if source.role != "agent":
        return False
    profile = registry.get(source.name).profile()
    was_named = bool(os.environ.get(profile.variable))
    return not os.path.isdir(profile.directory) and (was_named or may_exist(profile.directory))


def available(config: Config) -> dict[str, Source]:
    log = audit_log(config)
    journal = Path(config.journal_dir).expanduser() if config.journal_dir else None
    sources: list[Source] = [
        *agents(config),
        UnifiedLog(config.log_command, config.tool_timeout),
        Journal(journal, log, config.tool_timeout),
        AuditLog(log),
    ]
    return {source.name: source for source in sources}


def select(config: Config, names: Sequence[str] = ()) -> tuple[list[Source], list[Source]]:
    """The sources to read, and those that this machine does not have."""
    sources = available(config)
    if chosen := names or config.sources:
        return [sources[name] for name in dict.fromkeys(chosen)], []
    absent = [source for source in sources.values() if not _is_expected(source)]
    if all(source in absent for source in sources.values() if source.role == "agent"):
        # The kernel's logs never show a refused host, so their silence alone is no answer.
        absent.remove(sources[registry.DEFAULT])
    return [source for source in sources.values() if source not in absent], absent


def origins(config: Config) -> dict[str, Origin]:
    """Whose records a question is about: this machine's, and each agent's present profile's."""
    return {name: source.origin for name, source in available(config).items()}
