#!/bin/sh
# Usage: sh tools/install.sh FOLDER PACKAGE...
# Installs into the virtual environment in FOLDER, at the versions in requirements.txt.
set -eu
python=$1/bin/python
shift

# uv is several times as fast as pip, but reads none of its settings. Where those name a mirror, pip must do the work.
case $("$python" -m pip config list) in
*.index-url=* | *.no-index=* | *.proxy=*)
    exec "$python" -m pip install --quiet --constraint requirements.txt "$@"
    ;;
esac
"$python" -m pip install --quiet --constraint requirements.txt uv
exec "$python" -m uv pip install --quiet --system-certs --compile-bytecode --python "$python" --constraint requirements.txt "$@"
