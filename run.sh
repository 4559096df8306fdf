#!/usr/bin/env bash
# Set up, and open the app on loopback. Arguments go to `meme-models serve`.
set -euo pipefail
cd "$(dirname "$0")"
source scripts/venv.sh

prepare .
exec .venv/bin/meme-models serve "$@"
