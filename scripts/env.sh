# Sourced by the other scripts: `prepare EXTRA` makes .venv current and sets $venv.
root=$(cd "$(dirname "$0")/.." && pwd)
venv=$root/.venv

find_python() {
  for python in "${PYTHON:-python3}" python3.15 python3.14 python3.13 python3.12 python3.11; do
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && return
  done
  echo "observer needs Python 3.11 or later" >&2
  return 1
}

prepare() {
  stamp=$venv/installed-${1:-base}
  cmp -s "$root/pyproject.toml" "$stamp" && return
  echo "Setting up $venv" >&2
  if [ ! -x "$venv/bin/pip" ]; then
    find_python && "$python" -m venv "$venv" >&2 || return
  fi
  "$venv/bin/python" -m pip install --quiet --editable "$root${1:+[$1]}" >&2 &&
    cp "$root/pyproject.toml" "$stamp"
}
