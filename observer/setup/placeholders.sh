# On Linux the sandbox mounts /dev/null over some names that a project does not have, and git
# cannot add a device. This prints the path of a git config that ignores just those, in just that
# repository, beside all that the user ignores.
cache=@@CACHE@@/git
names='.bash_profile .bashrc .gitconfig .gitmodules .idea .mcp.json .profile .ripgreprc .vscode
  .zprofile .zshrc HEAD config hooks objects refs .claude/*'

find_placeholders() {
  for name in $names; do
    if [ -c "$name" ] && [ ! -L "$name" ]; then found="$found $name"; fi
  done
}

literal() {
  printf '%s\n' "$1" | sed 's/[][*?\\]/\\&/g'
}

command -v git > /dev/null && cd -P . || exit
found=
while find_placeholders && [ -z "$found" ]; do
  [ "$PWD" != / ] && cd .. || exit
done

repository=$(git rev-parse --absolute-git-dir 2> /dev/null) || repository=$PWD/.git
prefix=$(literal "$(git rev-parse --show-prefix 2> /dev/null)")
theirs=$(git config --path core.excludesFile) || theirs=${XDG_CONFIG_HOME:-$HOME/.config}/git/ignore
ignored=$(
  cd "./$(git rev-parse --show-cdup 2> /dev/null)" && cat -- "$theirs" 2> /dev/null
  printf '\n%s\n' '**/.claude/.cc-writes/'
  for name in $found; do printf '/%s\n' "$prefix$name"; done
)

# Commands run side by side, so files are named for their content and appear whole.
stem=$cache/$(printf %s "$repository$ignored" | cksum | tr ' ' -)
if [ ! -f "$stem.config" ]; then
  mkdir -p "$cache" && new=$(mktemp -d "$cache/new.XXXXXX") || exit
  printf '%s\n' "$ignored" > "$new/${stem##*/}.ignore"
  git config --file "$new/${stem##*/}.core" core.excludesFile "$stem.ignore"
  git config --file "$new/config" "includeIf.gitdir:$(literal "$repository").path" "$stem.core"
  mv -f "$new/${stem##*/}".* "$cache" && mv -f "$new/config" "$stem.config" && rmdir "$new" || exit
fi
printf %s "$stem.config"
