import pytest

from tests.support.lab import sandbox

# The weakest sandbox has no read-only system, no seccomp filter and the host's /proc.
WEAKEST = sandbox(allowAllUnixSockets=True)
WEAKEST["sandbox"] |= {"enableWeakerNestedSandbox": True, "filesystem": {"disabled": True}}
INIT = 'env -i HOME="$PWD/other" "$(command -v observer)" init --apply --yes > /dev/null'


@pytest.mark.parametrize("settings", [sandbox(), WEAKEST], ids=["plain", "weakest"])
def test_a_command_does_not_pass_for_unconfined_by_clearing_its_environment(lab, settings):
    (result,) = lab.run([INIT], settings)
    assert result["sandboxed"] and "inside a sandbox (bubblewrap" in result["text"]
    assert not (lab.home / "project/other/.claude/settings.json").exists()


def test_with_the_sandbox_off_it_is_not_confined(lab):
    (result,) = lab.run([INIT], {"sandbox": {"enabled": False}})
    assert (lab.home / "project/other/.claude/settings.json").exists(), result["text"]
