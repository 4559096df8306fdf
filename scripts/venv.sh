# Sourced by run.sh and test.sh. `prepare TARGET` installs this checkout into .venv, once for each
# change to its requirements. PYTHON names the interpreter to use.
prepare() {
    local wanted stamp=".venv/installed$1" python="${PYTHON:-python3}"
    wanted=$(cat pyproject.toml requirements.txt | cksum)
    [[ -f $stamp && $(<"$stamp") == "$wanted" ]] && return
    if ! "$python" -c 'import sys; sys.exit(not (3, 10) <= sys.version_info[:2] <= (3, 14))'; then
        echo "meme-models needs Python 3.10 to 3.14. Name one, as in: PYTHON=python3.14 $0" >&2
        exit 1
    fi
    if [[ $("$python" -c 'import platform as p; print(p.system(), p.machine())') == "Darwin x86_64" ]]; then
        echo "meme-models cannot run on an Intel Mac: PyTorch is no longer built for it. Use Linux, a Mac with" >&2
        echo "Apple silicon, or a Hugging Face Space. On Apple silicon, name an arm64 Python: PYTHON=python3.14 $0" >&2
        exit 1
    fi
    [[ -x .venv/bin/pip ]] || "$python" -m venv .venv
    if [[ $(uname) == Linux ]] && ! nvidia-smi --list-gpus &>/dev/null; then
        install_torch_for_cpu
    fi
    .venv/bin/pip install --prefer-binary --editable "$1"
    echo "$wanted" >"$stamp"
}

# On Linux, the usual build of torch brings 4 GB of CUDA.
install_torch_for_cpu() {
    local index=https://download.pytorch.org/whl/cpu
    .venv/bin/pip install --no-deps --retries 1 --timeout 10 --index-url "$index" $(grep '^torch' requirements.txt) ||
        echo "Could not get torch's CPU build. The usual one, which is 4 GB larger, is installed instead." >&2
}
