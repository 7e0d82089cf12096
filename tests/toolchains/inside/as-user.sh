#!/bin/bash
# as-user.sh USER COMMAND: run it in the project, with the client's environment and no sandbox.
mapfile -t environment < /run/lab/environment
cd /home/dev/project || exit
exec setpriv --reuid "$1" --regid "$1" --clear-groups \
  env -i HOME=/home/dev LANG=C.UTF-8 "${environment[@]}" bash -c "$2" < /dev/null
