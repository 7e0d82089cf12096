#!/bin/bash
# between.sh USER PLAYED: check the effect of the last command, then set the stage for the next.
set -euo pipefail
user=$1 last=/run/lab/steps/$(($2 - 1)) next=/run/lab/steps/$2
as_user() { bash /run/lab/inside/as-user.sh "$user" "$(cat "$1")" > "$1.log" 2>&1; }
# What the client and observer keep is theirs, and goes on through the session.
copy() {
  rsync --archive --delete --modify-window=-1 --exclude '.claude*' --exclude /.cache/claude-cli-nodejs \
    --exclude /.local/state/observer "$1/" "$2/"
}

if [ -e "$last.check" ] && ! as_user "$last.check"; then touch "$last.no-effect"; fi
[ "$2" != 0 ] || copy /home/dev /run/start
copy /run/start /home/dev
if [ -e "$next.given" ] && ! as_user "$next.given"; then cat "$next.given.log" >&2; fi
