"""A stand-in for the gallery-dl program. It reads its pins from a folder, and opens no connection.

The folder, named by PINS, holds `<id>.<extension>` files. A board or a search has them all.
"""

import argparse
import json
import os
import shutil
import sys
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("--write-metadata", action="store_true", required=True)
parser.add_argument("--destination", type=Path, required=True)
parser.add_argument("--filesize-max")
parser.add_argument("--option")
parser.add_argument("--range", default="1-1000")
parser.add_argument("addresses", nargs="+")
args = parser.parse_args()

board = args.destination / "pinterest" / "someone" / "a board"
board.mkdir(parents=True, exist_ok=True)
status = 0
for address in args.addresses:
    wanted = address.partition("/pin/")[2].strip("/") or "*"
    pins = sorted(Path(os.environ["PINS"]).glob(f"{wanted}.*"))[: int(args.range.removeprefix("1-"))]
    if not pins:
        print("[pinterest][error] NotFoundError: Requested pin could not be found", file=sys.stderr)
        status = 4
    for pin in pins:
        file = shutil.copy(pin, board / f"pinterest_{pin.name}")
        sidecar = {"category": "pinterest", "id": pin.stem, "description": f"About pin {pin.stem}"}
        Path(f"{file}.json").write_text(json.dumps(sidecar))
sys.exit(status)
