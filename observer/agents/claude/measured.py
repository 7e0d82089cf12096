"""Where client 2.1.358 differs from its published types. scripts/compare_keys.py finds these.

A place is a dotted key, in which `[]` is each member of an array or of an object with free names.
`@kind` narrows it to that option of a union.
"""

from math import inf
from typing import Any

from observer.agents.claude.shapes import Shape
from observer.agents.settings import (
    TRUSTED,
    Scope,
)

MANAGED: tuple[Scope, ...] = ("managed",)
STRINGS = {"type": "array", "item": {"type": "string"}}
COUNT = {"type": "number", "whole": True, "bounds": (1, inf)}
CLOCK = {"type": "string", "pattern": r"([01]?\d|2[0-3]):[0-5]\d"}

# Keys that the client reads, and the types leave out.
SWITCHES = """
    awaySummaryEnabled clawdFileProgressEnabled disableLocalMcpServers doneMeansMerged
    keepAwakeWhileWorking responseComparisonEnabled sessionTitleUpdatesEnabled
    skipWorkflowUsageWarning totalTokensReminderAfterUserTurn
    permissions.blockFileToolReadsOutsideWorkingDirectories
"""
UNPUBLISHED: dict[str, dict[str, Any]] = {
    **{key: {"type": "boolean"} for key in SWITCHES.split()},
    "modelCatalogPublicKey": {"type": "string"},
    "modelCatalogUrl": {"type": "string"},
    "totalTokensReminder": {
        "type": "string",
        "values": ("off", "infinite", "fixed", "countdown", "padded-countdown"),
    },
    "totalTokensReminderBudget": COUNT,
    "breakReminder": {"type": "object"},
    "breakReminder.enabled": {"type": "boolean"},
    "breakReminder.intervalMinutes": COUNT,
    "breakReminder.breakThresholdMinutes": COUNT,
    "breakReminder.message": {"type": "string"},
    "quietHours": {"type": "object"},
    "quietHours.enabled": {"type": "boolean"},
    "quietHours.start": CLOCK,
    "quietHours.end": CLOCK,
    "remoteControl": {"type": "any"},
    "remoteTools": {"type": "object"},
    "remoteTools.allowUnattendedServing": {"type": "boolean"},
    "remoteTools.allowWithoutSandbox": {"type": "boolean"},
    "remoteTools.chatTools": STRINGS,
    "sandbox.enabledPlatforms": STRINGS | {"tolerant": True, "scopes": MANAGED},
    "sandbox.windows": {"type": "object"},
    "sandbox.windows.backend": {"type": "string", "values": ("sandboxuser", "mxc")},
}

# Whatever is wrong here, the client loads the file.
TOLERANT = """
    allowedProviders appendPlugins askUserQuestionTimeout autoCompactWindow bashOutputMaxChars
    crossSessionInbound desktopMcpServersListScope dialogExpiry editorMode effortLevel env[]
    footerLinksRegexes forceLoginGatewayUrl forceLoginMethod gatewayInternalNetworks
    inferenceIdpOidc keybindingFlavor maxEffortLevel maxProseWidth modelSettings pluginRedirects
    policyHelper preferredNotifChannel prependPlugins promptCacheTtl spellcheck spinnerTipsOverride
    sshHostCommands statusLine.refreshInterval strictPluginOnlyCustomization subagentPromptCacheTtl
    subagentStatusLine taskOutputMaxChars teammateMode theme ultracode viewMode vimInsertModeRemaps
    worktree.bgIsolation worktree.location additionalMarketplaces extraKnownMarketplaces
    allowedMcpServers deniedMcpServers managedMcpServers attributionProjectPolicy deniedModels
    availableModelsMatch lockedEffortLevel modelPicker modelPricing
    permissions.allow[] permissions.ask[] permissions.deny[] permissions.blockReadsExemptPaths
    permissions.workingDirectoriesAsGiven permissions.workingDirectoriesExclude
    sandbox.bwrapPath sandbox.socatPath sandbox.limits sandbox.network.covers
    sandbox.network.allow sandbox.network.ask sandbox.network.deny
    sandbox.filesystem.allow sandbox.filesystem.ask sandbox.filesystem.deny[].access
"""
# Here null is the same as no key. Anywhere else it costs the file.
NULLABLE = """
    allowManagedHooksOnly allowManagedMcpServersOnly allowManagedPermissionRulesOnly
    allowedMarketplaces autoContinueAtUsageLimit autoUploadSessions blockedMarketplaces
    channelsEnabled disableAgentView disableArtifact disableAutoMode disableBundledSkills
    disableClaudeAiConnectors disableCommandPluginSources disableDeepLinkRegistration
    disableLocalMcpServers disableRemoteControl disableSideloadFlags disableSkillShellExecution
    disableWindowsBashCommandSplit disableWorkflows enableAllProjectMcpServers enableArtifact
    enableWorkflows enforceAvailableModels fastModePerSessionOptIn feedbackDrafts
    fileCheckpointingEnabled isolatePeerMachines remoteControlAtStartup responseComparisonEnabled
    skipAutoPermissionPrompt skipDangerousModePermissionPrompt skipWebFetchPreflight
    skipWorkflowUsageWarning strictKnownMarketplaces syncClaudeAiPlugins syncClaudeAiSkills
    useAutoModeDuringPlan
"""
# In managed settings, a switch that cannot be read takes its stricter side.
STRICTER = {
    "allowManagedPermissionRulesOnly": True,
    "permissions.blockReadsOutsideWorkingDirectories": True,
    "sandbox.enabled": True,
    "sandbox.failIfUnavailable": True,
    "sandbox.allowManagedExcludedCommandsOnly": True,
    "sandbox.network.allowManagedDomainsOnly": True,
    "sandbox.network.strictAllowlist": True,
    "sandbox.filesystem.allowManagedReadPathsOnly": True,
    "sandbox.allowUnsandboxedCommands": False,
    "sandbox.autoAllowBashIfSandboxed": False,
    "sandbox.filesystem.disabled": False,
}

# Each is some fields of a Shape, and the places that have them.
CORRECTIONS: list[tuple[dict[str, Any], str]] = [
    ({"tolerant": True}, TOLERANT),
    ({"nullable": True}, NULLABLE),
    ({"bounds": (1e-9, inf)}, "hooks[][].hooks[].timeout"),
    (
        {"pattern": r"(?s)\s*[A-Za-z][\w+.-]*:.+"},
        """hooks[][].hooks[].url allowedMarketplaces[].url@url
        blockedMarketplaces[].url@url strictKnownMarketplaces[].url@url""",
    ),
    ({"type": "any"}, "hooks[][].hooks[].onFailure@mcp_tool"),
    ({"options": (Shape("boolean"), Shape("array", item=Shape("string")))}, "enabledPlugins[]"),
    (COUNT, "cleanupPeriodDays skillListingMaxDescChars"),
    (COUNT | {"bounds": (0, inf)}, "desktopSessionCleanupPeriodDays"),
    (COUNT | {"bounds": (1, 65535)}, "sandbox.network.allowLocalPorts[]"),
    ({"whole": True}, "sshConfigs[].sshPort"),
    ({"bounds": (0, 1)}, "feedbackSurveyRate"),
    ({"bounds": (1e-9, 1)}, "skillListingBudgetFraction"),
    ({"pattern": r"[^*]*\*?"}, "sandbox.network.allowMachLookup[]"),
    (
        {"pattern": "[A-Za-z_][A-Za-z0-9_]*"},
        """sandbox.credentials.envVars[].name sandbox.credentials.awsPairs[].accessKeyIdVar
        sandbox.credentials.awsPairs[].secretAccessKeyVar
        sandbox.credentials.awsPairs[].sessionTokenVar""",
    ),
    (
        {"filled": True},
        """sandbox.credentials.files[].path sandbox.network.tlsTerminate.caCertPath
        sandbox.network.tlsTerminate.caKeyPath sandbox.network.tlsTerminate.extraCaCertPaths[]""",
    ),
    (
        {"closed": True},
        """sandbox.filesystem.allow[] sandbox.network.allow[] sandbox.network.ask[]
        sandbox.network.deny[]""",
    ),
    (
        {
            "values": (
                "acceptEdits",
                "auto",
                "bypassPermissions",
                "default",
                "dontAsk",
                "manual",
                "plan",
            )
        },
        "permissions.defaultMode",
    ),
    ({"scopes": TRUSTED}, "sandbox.network.tlsTerminate sandbox.limits"),
    ({"platform": "macos"}, "sandbox.limits sandbox.network.ask"),
    ({"since": "2.1.113"}, "sandbox.network.deniedDomains"),
    ({"since": "2.1.181"}, "sandbox.allowAppleEvents"),
    ({"since": "2.1.219"}, "sandbox.network.strictAllowlist"),
    ({"since": "2.1.224"}, "sandbox.credentials.awsPairs"),
]
