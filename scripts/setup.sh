# Sourced by run_all.sh and run_tests.sh: makes or updates .venv from requirements.txt.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv
expected_state=$(echo "$root"; cat "$root/.python-version" "$root/requirements.txt" "$root/pyproject.toml")

install_packages() { "$venv/bin/python" -m pip install --quiet --disable-pip-version-check "$@" >&2; }
get_python_version() { "$1" -c 'import sys; print(*sys.version_info[:2], sep=".")' 2>/dev/null; }

if [[ ! -x $venv/bin/ske || $expected_state != "$(cat "$venv/installed" 2>/dev/null)" ]]; then
    echo "setting up $venv" >&2
    version=$(cat "$root/.python-version")
    if [[ $(get_python_version "$venv/bin/python") != "$version" ]]; then
        python=${PYTHON:-python$version}
        if [[ $(get_python_version "$python") != "$version" ]]; then
            echo "ske needs Python $version; install it, or name it in the variable PYTHON" >&2
            exit 1
        fi
        "$python" -m venv --clear "$venv"
    fi
    # On Linux the default torch build installs gigabytes of CUDA, and is slower to start.
    if [[ $(uname) == Linux ]] && ! nvidia-smi -L >/dev/null 2>&1; then
        index=${TORCH_INDEX_URL:-https://download.pytorch.org/whl/cpu}
        install_packages --no-deps --retries 1 --index-url "$index" "$(grep '^torch==' "$root/requirements.txt")" 2>/dev/null ||
            echo "no CPU build of torch at $index (TORCH_INDEX_URL); installing the default build (3 GB)" >&2
    fi
    install_packages --requirement "$root/requirements.txt"
    install_packages --no-deps --editable "$root"
    echo "$expected_state" >"$venv/installed"
fi
