"""Wrong settings values. The unit tests hold our validation to them, and the real tests the client."""

from observer.agents.claude import measured

GUARD = [{"hooks": [{"type": "command", "command": "true"}]}]
MASK = {"path": "~/a", "mode": "mask"}

# One of each shape and each finer rule. Any of them costs the file.
DROPPED = [
    {"verbose": "yes"},
    {"outputStyle": None},
    {"attribution": "none"},
    {"statusLine": {"command": "x"}},
    {"cleanupPeriodDays": 0},
    {"cleanupPeriodDays": 1.5},
    {"feedbackSurveyRate": True},
    {"companyAnnouncements": ["a", 1]},
    {"skillOverrides": {"a": "maybe"}},
    {"enabledPlugins": {"a@b": {}}},
    {"sshConfigs": [{"id": "a"}]},
    {"env": []},
    {"quietHours": {"start": "late"}},
    {"permissions": {"defaultMode": "yolo"}},
    {"sandbox": {"credentials": {"preset": ["ssh"]}}},
    {"sandbox": {"credentials": {"files": [MASK | {"path": "~/a/"}]}}},
    {"sandbox": {"credentials": {"files": [MASK | {"maskClaims": ["a"]}]}}},
    {"sandbox": {"credentials": {"envVars": [{"name": "A-B", "mode": "deny"}]}}},
    {"sandbox": {"filesystem": {"deny": [{"path": []}]}}},
    {"extraKnownMarketplaces": {"a": {"source": {"source": "gitlab", "repo": "a/b"}}}},
    {"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "a", "timeout": "5"}]}]}},
    {"hooks": GUARD},
    {"PreToolUse": GUARD},
    {"hooks": {"hooks": {"PreToolUse": GUARD}}},
]

# All of these together cost nothing but themselves.
TOLERATED = {
    **{key: [[7]] for key in measured.TOLERANT.split() if key.isalnum()},
    **dict.fromkeys(measured.NULLABLE.split()),
    "env": {"A": 1},
    "statusLine": {"type": "command", "command": "true", "refreshInterval": "1"},
    "worktree": {"location": 1},
    "hooks": {"Stop": 7, "PreToolUse": None, "Unheard": GUARD},
    "PostToolUse": GUARD,
    "permissions": {"allow": [7], "defaultMode": "manual", "blockReadsExemptPaths": 7},
    "sandbox": {
        "enabled": True,
        "limits": 7,
        "bwrapPath": 7,
        "network": {"covers": 7, "allow": 7, "deny": [{"domain": "a.test", "other": 1}]},
        "filesystem": {"allow": [7], "ask": None, "deny": [{"path": "~/a", "access": 7}]},
        "credentials": {"files": [{"path": "~/a", "mode": "deny", "extract": 7}]},
    },
}
