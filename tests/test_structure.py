"""What import-linter's contracts cannot say."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(
        ".__init__"
    ): path.read_text()
    for package in ("observer", "collectors")
    for path in (ROOT / package).rglob("*.py")
}
HEAVY = {
    *("concurrent", "ctypes", "multiprocessing", "psutil", "publicsuffixlist", "rich"),
    *("system_calls", "systemd", "tomllib", "tree_sitter", "tree_sitter_bash"),
    *("hashlib", "pyperscan", "socket", "subprocess"),
    *("google", "opentelemetry", "tomlkit", "zstandard"),
}
# These load a command, or a collector's parsers, only when it is needed.
LAZY = {
    *("observer.__main__", "observer.cli.daemon", "observer.cli.export", "observer.cli.options"),
    *("observer.cli.propose", "observer.cli.report", "observer.ingest.access"),
    *("observer.otlp.extra", "observer.report.build", "observer.store.database"),
    *("collectors.audit.auditlog", "collectors.audit.formats", "collectors.audit.journal"),
    *("collectors.claude.formats", "collectors.claude.source", "collectors.reading"),
    *("collectors.codex.formats", "collectors.codex.source"),
    *("collectors.seatbelt.formats", "collectors.seatbelt.source"),
}
SQL = re.compile(r"\.db\b|\b(?:SELECT .* FROM|INSERT INTO|DELETE FROM|CREATE TABLE|PRAGMA) ")


def imports(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in SOURCES else node.module for name in names)


def test_no_file_imports_itself_by_any_way_round():
    graph = {name: set(imports(ast.parse(text))) for name, text in SOURCES.items()}
    assert set(TopologicalSorter(graph).static_order()) >= SOURCES.keys()


def test_functions_import_only_commands_parsers_and_heavy_libraries():
    found = [
        (name, imported)
        for name in SOURCES.keys() - LAZY
        for node in ast.walk(ast.parse(SOURCES[name]))
        if isinstance(node, ast.FunctionDef)
        for imported in imports(node)
        if imported.partition(".")[0] not in HEAVY
    ]
    assert found == []


def test_only_the_store_and_the_reader_of_codexs_database_have_sql():
    outside = (name for name in SOURCES if not name.startswith("observer.store"))
    assert {name for name in outside if SQL.search(SOURCES[name])} <= {"collectors.codex.logs"}
