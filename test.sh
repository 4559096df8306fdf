#!/usr/bin/env bash
# Set up, and run the tests. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")"
source scripts/venv.sh

if ! command -v chromium >/dev/null || ! command -v tesseract >/dev/null; then
    if command -v apt-get >/dev/null; then
        as_root=$([[ $EUID == 0 ]] || echo sudo)
        $as_root apt-get update
        $as_root env DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
            chromium tesseract-ocr tesseract-ocr-eng fonts-dejavu-core fonts-liberation
    else
        echo "Some tests need Tesseract on PATH, and Chromium (or: .venv/bin/playwright install chromium)." >&2
    fi
fi

prepare '.[test]'
source .venv/bin/activate
exec pytest "$@"
