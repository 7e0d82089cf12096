# Start observer's hook, but only for a call that it may have something to say about.
#
# This runs outside the sandbox, in a directory that the agent controls. So it leaves that
# directory, and finds no program through PATH. hooks.json drops its status: 2 would block a command.

NEWLINE='
'
moment=$1
here=${0%/*}
exec 2> /dev/null
cd / || exit 0
unset GREP_OPTIONS PYTHONUSERBASE PYTHONEXECUTABLE __PYVENV_LAUNCHER__

give_up() {
    [ "$moment" = start ] && printf '{"systemMessage": "observer gives no advice here: %s"}\n' "$1"
    exit 0
}

input_has() {
    printf '%s\n' "$input" | LC_ALL=C command -p grep -q "$@"
}

# Starting Python would cost every call more than all of this script does.
has_sign() {
    input_has -F -i -f "$here/signs.txt"
}

# Sets `python`, its `flags`, and the `places` that it loads code from: a line each, ending in /.
find_observer() {
    note=${CLAUDE_CONFIG_DIR:-$HOME/.claude}/hooks/observer/installation
    if [ -f "$note" ]; then
        { IFS= read -r python; read -r flags; places=$(command -p cat); } < "$note"
        [ -x "$python" ]
        return
    fi
    for tools in .local/share/pipx/venvs .local/pipx/venvs \
        "Library/Application Support/pipx/venvs" .local/share/uv/tools; do
        places=$(cd -P "$HOME/$tools/sandbox-observer" && pwd) || continue
        python=$places/bin/python flags=-I
        places=$places/
        [ -x "$python" ] && return
    done
    return 1
}

is_in_project() {
    project=$(cd -P "${CLAUDE_PROJECT_DIR:-/}" && pwd)
    case $NEWLINE$places in *"$NEWLINE${project%/}/"*) return 0 ;; esac
    return 1
}

[ "$moment" = before ] && [ "$OBSERVER_GATE" != 1 ] && exit 0
input=$(command -p cat)
case $moment in
    before) input_has -F '"dangerouslyDisableSandbox"' || exit 0 ;;
    worked) input_has -F -f "$here/signs-in-success.txt" && has_sign || exit 0 ;;
    failed) has_sign || exit 0 ;;
esac

find_observer || give_up 'its program was not found. Run `observer plugin install`.'
is_in_project && give_up 'it is installed inside this project, where commands could change it.'
answer=$(printf '%s\n' "$input" | "$python" "$flags" -m observer.plugin.hook) ||
    give_up 'its hook failed. Run `observer plugin install` again.'
printf '%s' "$answer"
