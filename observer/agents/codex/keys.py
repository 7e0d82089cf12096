"""The keys of config.toml and requirements.toml that bear on the sandbox."""

DEFAULT = "default_permissions"
MODE = "sandbox_mode"
PROFILES = "permissions"
# The older form's settings. They hold only where no profile is selected.
OLDER = "sandbox_workspace_write"
PROXY = ("features", "network_proxy")
REQUIRED = "experimental_network"
# In requirements.toml: the profiles that a user may select.
OFFERED = "allowed_permission_profiles"
ENVIRONMENT = "shell_environment_policy"
LOG_DIRECTORY = "log_dir"
SANDBOX = (DEFAULT, MODE, OLDER, PROFILES)

READ_ONLY, WORKSPACE, FULL_ACCESS = ":read-only", ":workspace", ":danger-full-access"
MODES = {"read-only": READ_ONLY, "workspace-write": WORKSPACE, "danger-full-access": FULL_ACCESS}
BUILT_IN = tuple(MODES.values())
HIDING = ("deny", "none")

LOCAL_BINDING = "allow_local_binding"
ALL_SOCKETS = "dangerously_allow_all_unix_sockets"
NETWORK_SWITCHES = (
    *("enabled", LOCAL_BINDING, ALL_SOCKETS, "enable_socks5", "enable_socks5_udp"),
    *("allow_upstream_proxy", "dangerously_allow_non_loopback_proxy"),
)
