"""The table of tools: what only knowledge of a tool can tell. A test holds each to a sample."""

from collectors.denial import Denial
from collectors.inference.model import Place, Symptom, Tool
from collectors.inference.suspicions import Suspicion

NODE_PROXY = "NODE_USE_ENV_PROXY=1"
AGENT = Denial("socket", "socket", "connect", None, "Unix sockets are blocked")
CONFIG_LOCK = Denial(
    "file-write", "git-config", "write", None, "the sandbox holds git's config lock"
)
PLACEHOLDER = Denial("other", "placeholder", "add", None, "the sandbox mounts a placeholder here")
PLACEHOLDERS = (
    r"(?:\S*/)?(?:\.(?:bash_profile|bashrc|gitconfig|gitmodules|idea|mcp\.json|profile|ripgreprc"
    r"|vscode|zprofile|zshrc|claude/\S+)|HEAD|config|hooks|objects|refs)"
)
SSH_PROXY = Denial("network", "no-route", "connect", None, "ssh cannot use the sandbox's proxy")


def _cache(name: str, variable: str | None = None, macos: str | None = None) -> Place:
    return Place(f"~/.cache/{name}", f"~/Library/Caches/{macos or name}", variable)


def _place(
    path: str, variable: str | None = None, flag: str | None = None, runs_later: bool = False
) -> Place:
    return Place(path, path, variable, flag, runs_later)


def _login(hint: str, path: str, otherwise: Suspicion | None = None, pattern: str = "") -> Symptom:
    reason = "the login or key that it needs is hidden"
    return Symptom(
        hint, Denial("file-read", "hidden-credential", "read", path, reason), otherwise, pattern
    )


def _service(hint: str, name: str, pattern: str = "", operation: str = "mach-lookup") -> Symptom:
    denial = Denial("mach", "service", operation, name, "a system service is blocked")
    return Symptom(hint, denial, pattern=pattern, always=True)


# fmt: off
TOOLS = (
    Tool(
        "git", ("git",), config=("~/.gitconfig", "~/.config/git", "~/.git-credentials"),
        symptoms=(
            Symptom("lock config file", CONFIG_LOCK, None, r"file (?P<target>\S*\.git/(?:\S+/)?config): File exists", "linux", always=True),
            Symptom("can only add regular files", PLACEHOLDER, None, rf"error: (?P<target>{PLACEHOLDERS}): "),
            Symptom("unsupported file type", PLACEHOLDER, None, rf"error: (?P<target>{PLACEHOLDERS}): "),
            _login("could not read Username for", "~/.git-credentials"),
        ),
        noise=r"warning: unable to access '\S*/\.gitmodules'",
    ),
    Tool(
        "ssh", ("ssh", "scp", "sftp", "ssh-add", "ssh-keygen"), config=("~/.ssh",),
        symptoms=(
            _login("Host key verification failed", "~/.ssh/known_hosts"),
            # A name with no dot is an alias, which only the hidden config could have resolved.
            _login(": Bad Gateway", "~/.ssh/config", pattern=r"CONNECT [\w-]+:22:"),
            Symptom("Permission denied (publickey", suspicion=Suspicion.LOGIN),
            Symptom("nc: authentication method negotiation failed", SSH_PROXY),
        ),
    ),
    Tool(
        "gpg", ("gpg", "gpg2"), config=("~/.gnupg",), config_variable="GNUPGHOME",
        symptoms=(
            Symptom("connect to the agent: IPC connect call failed", AGENT),
            _login("gpg failed to sign the data", "~/.gnupg", Suspicion.LOGIN),
            _login("No secret key", "~/.gnupg"),
        ),
    ),
    Tool(
        "gh", ("gh",), config=("~/.config/gh",), config_variable="GH_CONFIG_DIR", tokens=("GH_TOKEN", "GITHUB_TOKEN"),
        symptoms=(_login("gh auth login", "~/.config/gh", Suspicion.TOKEN),),
    ),
    Tool(
        "aws", ("aws",), config=("~/.aws",), tokens=("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
        symptoms=(
            _login("Unable to locate credentials", "~/.aws/credentials"),
            _login("The config profile (", "~/.aws/config"),
        ),
    ),
    Tool("gcloud", ("gcloud", "gsutil"), config=("~/.config/gcloud",), symptoms=(_login("gcloud auth login", "~/.config/gcloud"),)),
    Tool("az", ("az",), config=("~/.azure",), symptoms=(_login("'az login'", "~/.azure"),)),
    Tool("docker", ("docker", "docker-compose"), config=("~/.docker/config.json",), config_variable="DOCKER_CONFIG"),
    Tool(
        "pip", ("pip", "pip3"), (_cache("pip", "PIP_CACHE_DIR"),), ("~/.config/pip", "~/.pypirc"), "PIP_CONFIG_FILE",
        inside="--no-cache-dir", noise=r"WARNING: The directory .* The cache has been disabled|Defaulting to user installation",
    ),
    Tool("pip-tools", ("pip-compile", "pip-sync"), (_cache("pip-tools", "PIP_TOOLS_CACHE_DIR"),)),
    Tool("pipx", ("pipx",), (_place("~/.local/state/pipx"), _place("~/.local/share/pipx", "PIPX_HOME", runs_later=True))),
    Tool(
        "uv", ("uv", "uvx"),
        (_place("~/.cache/uv", "UV_CACHE_DIR", "--cache-dir"), _place("~/Library/Caches/uv", "UV_CACHE_DIR"), _place("~/.local/share/uv/tools", "UV_TOOL_DIR", runs_later=True)),
        ("~/.config/uv",), "UV_CONFIG_FILE", inside="--no-cache",
    ),
    Tool("poetry", ("poetry",), (Place("~/.cache/pypoetry", "~/Library/Caches/pypoetry", "POETRY_CACHE_DIR", runs_later=True),), ("~/.config/pypoetry",)),
    Tool("pre-commit", ("pre-commit",), (_place("~/.cache/pre-commit", "PRE_COMMIT_HOME", runs_later=True),)),
    Tool("ruff", ("ruff",), (_cache("ruff", "RUFF_CACHE_DIR"),), inside="--no-cache"),
    Tool("black", ("black",), (_cache("black", "BLACK_CACHE_DIR"),)),
    Tool("node", ("node", "tsx"), proxy=NODE_PROXY, noise=r"If a Node\.js program in this sandbox"),
    Tool(
        "npm", ("npm", "npx"),
        (_place("~/.npm/_cacache", "npm_config_cache", "--cache"), _place("~/.npm/_logs", "npm_config_cache"), _place("~/.npm/_npx", "npm_config_cache", runs_later=True)),
        ("~/.npmrc",), "NPM_CONFIG_USERCONFIG", ("NPM_TOKEN", "NODE_AUTH_TOKEN"),
        symptoms=(_login("code ENEEDAUTH", "~/.npmrc"), _login("code E401", "~/.npmrc")),
        noise=r"Log files were not written|sudo chown -R",
    ),
    Tool(
        "pnpm", ("pnpm", "pnpx"),
        (Place("~/.local/share/pnpm/store", "~/Library/pnpm/store", "pnpm_config_store_dir", "--store-dir"), Place("~/.local/share/pnpm/store", "~/Library/pnpm/store", "npm_config_store_dir"), _cache("pnpm", "XDG_CACHE_HOME")),
        ("~/.npmrc",), "NPM_CONFIG_USERCONFIG",
    ),
    Tool(
        "yarn", ("yarn",), (_place("~/.yarn/berry/cache", "YARN_GLOBAL_FOLDER"), _cache("yarn", "YARN_CACHE_FOLDER", "Yarn")),
        ("~/.yarnrc.yml", "~/.yarnrc"), proxy="YARN_HTTPS_PROXY=$HTTPS_PROXY",
    ),
    Tool("bun", ("bun", "bunx"), (_place("~/.bun/install/cache", "BUN_INSTALL_CACHE_DIR"),), ("~/.bunfig.toml", "~/.npmrc")),
    Tool("deno", ("deno",), (_cache("deno", "DENO_DIR"),)),
    Tool("node-gyp", ("node-gyp",), (_cache("node-gyp", "npm_config_devdir"),)),
    Tool("typescript", ("tsc", "tsserver"), (_cache("typescript"),)),
    Tool("jest", ("jest",), inside="--no-watchman"),
    Tool(
        "playwright", ("playwright",), (Place("~/.cache/ms-playwright", "~/Library/Caches/ms-playwright", "PLAYWRIGHT_BROWSERS_PATH", runs_later=True),),
        symptoms=(_service("bootstrap_check_in", "", r"bootstrap_check_in (?P<target>[\w.]+?)(?:\.\d+)?: Permission denied", "mach-register"),),
    ),
    Tool(
        "cargo", ("cargo",), (_place("~/.cargo/registry", "CARGO_HOME"), _place("~/.cargo/git", "CARGO_HOME")),
        ("~/.cargo/config.toml", "~/.cargo/credentials.toml"), tokens=("CARGO_REGISTRY_TOKEN",),
    ),
    Tool(
        "go", ("go",), (_cache("go-build", "GOCACHE"), _place("~/go/pkg/mod", "GOMODCACHE"), _place("~/go/pkg/sumdb", "GOPATH")),
        ("~/.config/go/env", "~/Library/Application Support/go/env"), "GOENV",
    ),
    Tool("golangci-lint", ("golangci-lint",), (_cache("golangci-lint", "GOLANGCI_LINT_CACHE"),)),
    Tool("ccache", ("ccache",), (_cache("ccache", "CCACHE_DIR"), _place("~/.ccache", "CCACHE_DIR")), inside="CCACHE_TEMPDIR=$TMPDIR/ccache"),
    Tool("sccache", ("sccache",), (_cache("sccache", "SCCACHE_DIR"), _place("~/Library/Caches/Mozilla.sccache", "SCCACHE_DIR"))),
    Tool("maven", ("mvn", "mvnw"), (_place("~/.m2/repository", flag="-Dmaven.repo.local"),), ("~/.m2/settings.xml",)),
    Tool(
        "gradle", ("gradle", "gradlew"), (_place("~/.gradle/caches", "GRADLE_USER_HOME"), _place("~/.gradle/wrapper", "GRADLE_USER_HOME", runs_later=True)),
        ("~/.gradle/gradle.properties",),
    ),
    Tool("dotnet", ("dotnet", "nuget"), (_place("~/.nuget/packages", "NUGET_PACKAGES"),), ("~/.nuget/NuGet/NuGet.Config",)),
    Tool("composer", ("composer",), (_cache("composer", "COMPOSER_CACHE_DIR"),), ("~/.config/composer",)),
    Tool("swift", ("swift",), (_cache("org.swift.swiftpm"),), inside="--disable-sandbox"),
    Tool(
        "xcode", ("xcodebuild", "xcrun"), (Place("~/Library/Developer/Xcode/DerivedData", "~/Library/Developer/Xcode/DerivedData", flag="-derivedDataPath", runs_later=True),),
        symptoms=(_service("CoreSimulatorService connection", "com.apple.CoreSimulator.CoreSimulatorService"),),
        own_sandbox=r"error: Sandbox: \S+ deny",
    ),
    # Given a socket that it may not make, psql 18 gives no reason.
    Tool("psql", ("psql",), symptoms=(Symptom("psql: error:", suspicion=Suspicion.CONNECTION, pattern=r"^psql: error:$", platform="linux"),)),
    Tool("tmux", ("tmux",), inside="TMUX_TMPDIR=$TMPDIR"),
)

# What the sandbox and the system say, under any tool.
SYSTEM = (
    Symptom("sandbox_apply: Operation not permitted", Denial("setup", "nested-sandbox", "sandbox-start", None, "a sandbox cannot start inside another")),
    Symptom("bwrap: Can't ", Denial("setup", "start-path", "sandbox-start", None, "the sandbox failed to start, on a path"), None, r"^bwrap: Can't (?!mount (?:proc|devpts))[^/]*(?:/newroot)?(?P<target>/[^:]*)"),
    *(
        Symptom(hint, Denial("setup", "start-failure", "sandbox-start", None, "the sandbox failed to start", hint[:-2]), None, rf"^{hint}(?!execvp)")
        for hint in ("bwrap: ", "apply-seccomp: ", "sandbox-exec: ")
    ),
    Symptom("Host: ", Denial("network", "not-approved", "network-prompt", None, "the client asked about this host"), None, r"^Network request outside of sandbox\s+Host: (?P<target>[\w.-]+)", always=True),
    _service("x509: OSStatus -26276", "com.apple.trustd.agent"),
    _service("dynamic_store.rs", "com.apple.SystemConfiguration.configd", r"panicked at .*system-configuration"),
    Symptom("NSOSStatusErrorDomain", Denial("other", "apple-events", "appleevent-send", None, "Apple Events are blocked"), None, r"Code=-(?:600|10822)\b", always=True),
    Symptom("SC_SEM_NSEMS_MAX", Denial("other", "forbidden", "sysctl-read", "kern.sysv.semmns", "reading this system setting is blocked"), platform="macos"),
    Symptom('"no new privileges" flag', suspicion=Suspicion.SYSTEM),
    Symptom("execution error", suspicion=Suspicion.SYSTEM, pattern=r"\(-(?:600|10810|10827)\)", platform="macos"),
    Symptom("SecKeychain", suspicion=Suspicion.SYSTEM, pattern=r"parameters passed|not permitted|authorization", platform="macos"),
)
# fmt: on
