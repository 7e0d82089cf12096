# This runs before each command, outside the sandbox, so it takes nothing from the project.
PATH=/usr/bin:/bin:$PATH
cache=@@CACHE@@
cd @@OWN@@ || exit
umask 077

# The grant does nothing while the directory is missing, and must not lead elsewhere.
[ ! -L "$cache" ] || rm -f "$cache"
[ -d "$cache" ] || mkdir -p "$cache"

now=$(@@STAT@@ @@SOURCES@@ 2> /dev/null)
if [ -f npmrc ] && [ -f config.toml ] && [ -f seen ] && [ "$now" = "$(cat seen)" ]; then
  exit 0
fi
if @@PYTHON@@ -P -m observer.changes.refresh "$PWD"; then
  printf %s "$now" > seen
else
  # env.sh takes a missing copy for a stale one.
  rm -f npmrc config.toml seen
  [ -e ~/.npmrc ] || : > npmrc
fi
