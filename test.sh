#!/usr/bin/env bash
# Set up, and run the Python and JavaScript tests. Arguments go to pytest.
# --quick leaves out the tests that need a browser, another process or much work. -n 0 uses no workers.
set -euo pipefail
cd "$(dirname "$0")"
source scripts/venv.sh

missing=()
if ! command -v chromium >/dev/null || ! command -v tesseract >/dev/null; then
    missing+=(chromium tesseract-ocr tesseract-ocr-eng fonts-dejavu-core fonts-liberation)
fi
command -v espeak-ng >/dev/null || missing+=(espeak-ng)
# It needs half the CPU of the whole browser for each page. Ubuntu does not have it.
if ! command -v chromium-headless-shell >/dev/null && grep -qsx ID=debian /etc/os-release; then
    missing+=(chromium-headless-shell)
fi
command -v node >/dev/null || missing+=(nodejs)
command -v npm >/dev/null || missing+=(npm)
if ((${#missing[@]})); then
    if command -v apt-get >/dev/null; then
        as_root=$([[ $EUID == 0 ]] || echo sudo)
        $as_root apt-get update
        $as_root env DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends "${missing[@]}"
    else
        echo "Some tests need Node, Tesseract and eSpeak NG on PATH, and Chromium (or: .venv/bin/playwright install chromium)." >&2
    fi
fi

prepare '.[test]'
# The browser tests need axe-core.
if command -v npm >/dev/null && [[ ! node_modules/.package-lock.json -nt package-lock.json ]]; then
    npm ci --no-audit --no-fund
fi
source .venv/bin/activate
# Else each of the many processes that the tests start would compile the package again.
unset PYTHONDONTWRITEBYTECODE

status=0
pytest --numprocesses auto --dist loadfile --no-loadscope-reorder "$@" || status=$?
if command -v npm >/dev/null; then
    npm --silent test || status=1
else
    echo "The tests of the page's JavaScript did not run: install Node 18 or later, with npm." >&2
    status=1
fi
exit $status
