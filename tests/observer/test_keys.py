import json

import pytest

from observer.agents.claude import measured
from observer.agents.claude.files import load
from observer.agents.claude.keys import shapes_at
from scripts.derive_keys import derive
from tests.support.settings import DROPPED, TOLERATED

TYPES = """
export declare const HOOK_EVENTS: readonly ['Stop'];
export declare interface Settings {
    /**
     * Some words. Read from managed settings only.
     */
    a?: ('x' | 'y')[];
    hooks?: {
        /** macOS only: more words. */
        b: string | [string, ...string[]];
        [k: string]: unknown;
    };
}
export declare type Next = 1;
"""


@pytest.mark.parametrize("settings", DROPPED, ids=json.dumps)
def test_a_wrong_value_costs_the_file(home, settings):
    assert load(home.settings(settings), "user").dropped


def test_init_keeps_a_file_whose_wrong_values_the_client_tolerates(home):
    file = load(home.settings(TOLERATED), "user")
    assert not file.faults and len(file.tolerated) > 50
    assert home.run("init", "--apply", "--yes").returncode == 0
    assert json.loads(home.settings_file.read_text())["theme"] == TOLERATED["theme"]
    for arguments in (["doctor"], ["explain", "write", "~/a"], ["explain", "host", "a.test"]):
        assert home.json(*arguments)["exit"] in (0, 1)


def test_every_correction_has_its_place_in_the_table():
    places = [place for _, places in measured.CORRECTIONS for place in places.split()]
    assert [place for place in (*places, *measured.STRICTER) if not shapes_at(place)] == []


def test_the_table_takes_types_and_scopes_and_no_words():
    text = {"type": "string"}
    assert json.loads(derive(TYPES)) == {
        "a": {"type": "array", "item": text | {"values": ["x", "y"]}, "scopes": ["managed"]},
        "hooks": {"type": "object", "required": ["b"], "names": ["Stop"]},
        "hooks.b": {
            "type": "union",
            "options": [text, {"type": "array", "item": text, "filled": True}],
            "platform": "macos",
        },
    }
