"""A moderation bot: it queues the posts in a folder, and prints what to do with each as people decide.

    KEY=... python examples/bot.py http://127.0.0.1:7860 posts/

A meme's post is in a text file beside it, such as cat.jpg.txt. Call your site where this prints.
"""

import os
import sys
import time
from pathlib import Path

import httpx2

client = httpx2.Client(base_url=sys.argv[1], headers={"X-API-Key": os.environ["KEY"]}, timeout=600)


def call(method: str, path: str, **request: object) -> httpx2.Response:
    """Send a request until the server answers it. Sending a meme twice queues it once."""
    while True:
        try:
            if (reply := client.request(method, path, **request)).status_code not in (429, 502, 503):
                return reply
            time.sleep(int(reply.headers.get("Retry-After", 3)))
        except httpx2.TransportError:
            time.sleep(1)


unsent = [file for file in sorted(Path(sys.argv[2]).iterdir()) if file.suffix != ".txt"]
cursor = ""  # Store this with what you have done, and a restart repeats nothing.
while True:
    for file in unsent[:10]:
        text = Path(f"{file}.txt")
        form = {"ref": file.name, "queue": "true", "post": text.read_text("utf-8") if text.exists() else ""}
        row = call("POST", "/v1/score", data=form, files={"file": (file.name, file.read_bytes())}).json()
        unsent.remove(file)
        if row.get("queued") == "pending":  # A Space could still lose it, so it is sent again later.
            unsent.append(file)
        action = "hold" if row.get("queued") else "pass" if row.get("verdict") == "not hateful" else "check"
        print(action, file.name, flush=True)
    page = call("GET", "/v1/decisions", params={"after": cursor}).raise_for_status().json()
    for decision in page["decisions"]:
        for ref in decision["refs"]:
            print(decision["decision"], ref, flush=True)
    cursor = page["cursor"]
    time.sleep(0 if page["more"] else 1)
