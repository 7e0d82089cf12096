# bash or zsh sources this ahead of each command. `command` keeps the user's aliases out of it.
[ "${SANDBOX_RUNTIME-}" = 1 ] || return 0
[ -z "${_observer_cache-}" ] || return 0
_observer_own=@@OWN@@
_observer_cache=@@CACHE@@

# Whether a variable's directory, or the one that it would be made in, can be written already.
_observer_works() {
  eval "_observer_path=\${$1-}"
  case $_observer_path in '') return 1 ;; /*) ;; *) return 0 ;; esac
  while [ ! -e "$_observer_path/" ]; do _observer_path=${_observer_path%/*}; done
  [ -w "$_observer_path/" ]
}

_observer_move() {
  _observer_works "$1" || export "$1=$_observer_cache/$2"
}

# FROM TO NAME...: have a moved directory show these parts of the real one, which stay read-only.
_observer_link() {
  _observer_from=$1 _observer_to=$2
  shift 2
  [ ! -L "$_observer_to" ] || command rm -f "$_observer_to"
  for _observer_name in "$@"; do
    _observer_path=$_observer_to/$_observer_name
    [ -e "$_observer_from/$_observer_name" ] || continue
    [ ! "$_observer_path" -ef "$_observer_from/$_observer_name" ] || continue
    command mkdir -p "$_observer_to"
    [ -L "$_observer_path" ] || command rm -rf "$_observer_path"
    command ln -sfn "$_observer_from/$_observer_name" "$_observer_path"
  done
}

# Browsers and models that are installed under the real XDG_CACHE_HOME stay in use.
_observer_keep() {
  eval "_observer_path=\${$1-}"
  [ -z "$_observer_path" ] && [ -d "${XDG_CACHE_HOME:-$HOME/.cache}/$2" ] || return 0
  export "$1=${XDG_CACHE_HOME:-$HOME/.cache}/$2"
}
_observer_keep PLAYWRIGHT_BROWSERS_PATH ms-playwright
_observer_keep CYPRESS_CACHE_FOLDER Cypress
_observer_keep HF_HOME huggingface
_observer_keep TORCH_HOME torch

if ! _observer_works CCACHE_DIR; then
  _observer_real=${XDG_CONFIG_HOME:-$HOME/.config}/ccache
  [ ! -d "$HOME/Library/Preferences/ccache" ] || _observer_real=$HOME/Library/Preferences/ccache
  [ ! -d "$HOME/.ccache" ] || _observer_real=$HOME/.ccache
  _observer_link "${CCACHE_DIR:-$_observer_real}" "$_observer_cache/ccache_dir" ccache.conf
fi

@@TABLE@@

# On Linux the cache is another mount, and uv warns each time that it cannot link across.
[ ! -d /proc/self ] || export UV_LINK_MODE="${UV_LINK_MODE:-copy}"

# pnpm rebuilds a node_modules that was made from another store, and has no terminal to ask on.
# No variable answers for it. An alias or a function of the user's is left alone.
case $(command -v pnpm) in
  /*) eval 'function pnpm {
    case ${1-} in install | i) set -- "$@" --config.confirmModulesPurge=false ;; esac
    command pnpm "$@"
  }' ;;
esac

# Not every program that passes NODE_OPTIONS on can keep a path with a space in one piece.
case $_observer_own in
  *[!A-Za-z0-9/._-]*) ;;
  *) export NODE_OPTIONS="${NODE_OPTIONS:+$NODE_OPTIONS }--require=$_observer_own/preload.cjs" ;;
esac

# Of Java's tools only Gradle logs in to a proxy by these. JAVA_TOOL_OPTIONS would do too, but
# every JVM prints that, with the password.
case ${HTTPS_PROXY-} in
  http://*:*@*:*)
    _observer_from=${HTTPS_PROXY#http://} _observer_path=-Djdk.http.auth.tunneling.disabledSchemes=
    _observer_to=${_observer_from##*@} _observer_from=${_observer_from%@*}
    for _observer_name in http https; do
      _observer_path="$_observer_path -D$_observer_name.proxyHost=${_observer_to%:*} -D$_observer_name.proxyPort=${_observer_to##*:}"
      _observer_path="$_observer_path -D$_observer_name.proxyUser=${_observer_from%%:*} -D$_observer_name.proxyPassword=${_observer_from#*:}"
    done
    export GRADLE_OPTS="${GRADLE_OPTS-} $_observer_path"
    ;;
esac

# Only Maven 3.9 and later reads this. It writes to the first repository, and reads both.
case $_observer_cache$HOME in
  *[[:space:]]*) ;;
  *) command grep -qs '<localRepository>' "$HOME/.m2/settings.xml" ||
    export MAVEN_ARGS="-Dmaven.repo.local=$_observer_cache/maven -Dmaven.repo.local.tail=$HOME/.m2/repository ${MAVEN_ARGS-}" ;;
esac

if ! _observer_works GOPATH; then
  _observer_real=${GOPATH:-$HOME/go}
  export GOPATH="$_observer_cache/gopath"
  _observer_link "${_observer_real%%:*}" "$GOPATH" bin src
fi

if ! _observer_works GRADLE_USER_HOME; then
  _observer_real=${GRADLE_USER_HOME:-$HOME/.gradle}
  export GRADLE_USER_HOME="$_observer_cache/gradle"
  _observer_link "$_observer_real" "$GRADLE_USER_HOME" gradle.properties init.d init.gradle init.gradle.kts
  # A daemon that outlived its command would have that command's password for the proxy.
  export GRADLE_OPTS="${GRADLE_OPTS-} -Dorg.gradle.daemon=false"
fi

# Under HOME, cargo finds ~/.cargo/config.toml by itself, and would double each list in a second
# one. So there it gets only the registries, for a command that goes elsewhere.
if ! _observer_works CARGO_HOME; then
  _observer_real=${CARGO_HOME:-$HOME/.cargo}
  _observer_path=$(command pwd -P)
  while [ -n "$_observer_path" ] && [ ! "$_observer_path" -ef "$HOME" ]; do
    _observer_path=${_observer_path%/*}
  done
  if [ -n "$_observer_path" ] && [ "$_observer_real" -ef "$HOME/.cargo" ] && [ -r "$_observer_own/config.toml" ]; then
    export CARGO_HOME="$_observer_cache/cargo"
    _observer_link "$_observer_own" "$CARGO_HOME" config.toml
  else
    export CARGO_HOME="$_observer_cache/cargo-elsewhere"
    _observer_link "$_observer_real" "$CARGO_HOME" config config.toml
  fi
  _observer_link "$_observer_real" "$CARGO_HOME" bin
fi

# These read ~/.npmrc whatever they are told, and would fall back on their default registry.
_observer_guard() {
  for _observer_name in "$@"; do
    command -v "$_observer_name" > /dev/null || continue
    eval "function $_observer_name"' {
      case '"$_observer_name"':${1-} in bunx:* | *:install | *:i | *:add | *:a | *:update | *:x | *:ci | *:create)
        [ -f .npmrc ] || [ -f "node_modules/.bin/${1-}" ] || { echo "observer: ~/.npmrc is hidden. Name its registry in ./.npmrc." >&2; return 1; } ;;
      esac
      command '"$_observer_name"' "$@"
    }'
  done
}

# ~/.npmrc is hidden. A file that the user has chosen in its place is not.
_observer_real=${npm_config_userconfig:-${NPM_CONFIG_USERCONFIG:-$HOME/.npmrc}}
if [ "$_observer_real" = "$HOME/.npmrc" ] || [ "$_observer_real" -ef "$HOME/.npmrc" ]; then
  if [ -f "$HOME/.npmrc" ] && [ -r "$HOME/.npmrc" ] && command head -c 1 "$HOME/.npmrc" > /dev/null 2>&1; then
    : # The user has masked it, or lets commands read it.
  elif [ -r "$_observer_own/npmrc" ]; then
    unset npm_config_userconfig
    export NPM_CONFIG_USERCONFIG="$_observer_own/npmrc"
    if command grep -q registry= "$NPM_CONFIG_USERCONFIG"; then _observer_guard bun bunx deno; fi
  else
    echo 'observer: the copy of ~/.npmrc is missing or stale, so npm has no registry. Run `observer init --apply`.' >&2
    unset NPM_CONFIG_REGISTRY
    export npm_config_registry=@@NO_REGISTRY@@ pnpm_config_registry=@@NO_REGISTRY@@ npm_config_fetch_retries=0
    _observer_guard bun bunx deno
  fi
fi

if _observer_path=$(/bin/sh "$_observer_own/placeholders.sh") && [ -n "$_observer_path" ]; then
  export "GIT_CONFIG_KEY_${GIT_CONFIG_COUNT:-0}=include.path" "GIT_CONFIG_VALUE_${GIT_CONFIG_COUNT:-0}=$_observer_path"
  export GIT_CONFIG_COUNT=$((${GIT_CONFIG_COUNT:-0} + 1))
fi

unset -f _observer_works _observer_move _observer_link _observer_keep _observer_guard
unset _observer_own _observer_path _observer_real _observer_from _observer_to _observer_name
