#!/bin/sh
# Usage: [PYTHON=interpreter] sh tools/make-venv.sh FOLDER
# Makes a virtual environment in FOLDER with a Python that caplib supports, unless a working one is there.
set -eu
folder=$1

# The range is pyproject.toml's requires-python. Free-threaded builds and Intel Macs have no wheels of TensorFlow.
supported='
import platform, sys, sysconfig
in_range = (3, 11) <= sys.version_info[:2] < (3, 14)
intel_mac = (platform.system(), platform.machine()) == ("Darwin", "x86_64")
sys.exit(not in_range or intel_mac or bool(sysconfig.get_config_var("Py_GIL_DISABLED")))
'

# Whether the interpreter $1 is supported and has the module $2.
works() {
    "$1" -c "import $2$supported" >/dev/null 2>&1
}

find_python() {
    for candidate in python3 python3.13 python3.12 python3.11 python \
        "${PYENV_ROOT:-${HOME:-}/.pyenv}"/versions/3.*/bin/python3 \
        "$(uv python find --system '>=3.11,<3.14' 2>/dev/null)"; do
        if works "$candidate" ensurepip; then
            echo "$candidate"
            return
        fi
    done
}

refuse() {
    cat >&2 <<MESSAGE
caplib needs Python 3.11, 3.12 or 3.13, with its venv module. $1
Get one in any of these ways, and run make again:
    uv python install 3.13
    brew install python@3.13             (macOS)
    sudo apt install python3-venv        (Debian and Ubuntu, if python3 is one of those versions)
or name one that you have: make PYTHON=/path/to/python3.13
MESSAGE
    if [ "$(uname -sm)" = "Darwin x86_64" ]; then
        echo "TensorFlow has no build for Intel Macs, so use Colab or Linux there." >&2
        echo "On Apple silicon, use an arm64 Python in a terminal that does not run under Rosetta." >&2
    fi
    exit 2
}

if works "$folder/bin/python" pip; then
    exit 0
fi
if [ -n "${PYTHON:-}" ]; then
    works "$PYTHON" ensurepip || refuse "PYTHON is $PYTHON ($("$PYTHON" --version 2>&1)), which will not do."
    python=$PYTHON
else
    python=$(find_python)
    [ -n "$python" ] || refuse "None was found (python3: $(python3 --version 2>&1))."
fi
if [ -e "$folder" ] || [ -L "$folder" ]; then
    old=$(mktemp -d "$folder-old.XXXXXX")
    mv "$folder" "$old"
    echo "$folder had no Python that caplib can use. It is moved to $old, which you can delete."
fi
echo "Making $folder with $python ($("$python" --version))."
"$python" -m venv "$folder"
