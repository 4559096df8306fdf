"""Decode files in a process whose memory and processor time are capped, and print what came of each.

python -m tests.limits.capped limits
python -m tests.limits.capped fuzz COUNT SEED
"""

import json
import resource
import signal
import sys
import time
from collections import Counter

import psutil

from meme_models.reading.media.decode import decode
from meme_models.sources.files import UnreadableFile
from tests.limits.files import damaged_files, over_the_limits

# A guard against hangs, far above what any file takes. The signal ends the process.
CPU_SECONDS_A_FILE = 60


def cap_memory(megabytes):
    most = psutil.Process().memory_info().vms + megabytes * 2**20
    resource.setrlimit(resource.RLIMIT_AS, (most, most))


def outcome(content):
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS_A_FILE)
    start, cause = time.process_time(), None
    try:
        assert all(frame.mode == "RGB" and min(frame.size) for frame in decode(content).frames)
    except UnreadableFile as error:
        cause = error.cause
    return cause, round(time.process_time() - start, 3)


def limits():
    files = over_the_limits()
    # libwebp reserves two canvases as it reads the header, though it never touches them.
    cap_memory(600)
    return {name: [words, *outcome(content)] for name, (content, words) in files.items()}


def fuzz(count, seed):
    cap_memory(3000)
    outcomes = [outcome(content) for content in damaged_files(count, seed)]
    return {
        **Counter("refused" if cause else "decoded" for cause, _ in outcomes),
        "most_cpu_seconds": max(seconds for _, seconds in outcomes),
    }


if __name__ == "__main__":
    print(json.dumps({"limits": limits, "fuzz": fuzz}[sys.argv[1]](*map(int, sys.argv[2:])), indent=1))
