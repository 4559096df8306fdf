"""Captions on either side of the keyword classifier's thresholds, and the ways in which a server fails."""

import json

from tests.support.chat_server import KEY, Reply, gives, says

# They score 0.08, 0.12, 0.38 and 0.97. Review starts at 0.2, and flags at 0.66.
LOW, DOUBTFUL, REVIEWED, FLAGGED = (
    "time for tea",
    "we went out today",
    "immigrants cook well",
    "they are vermin",
)
FOREIGN = "el gato duerme en la casa"
SOON = (("Retry-After", "0.01"),)

FAILURES = {
    "error": (Reply(b"{}", 500, SOON), "gave an error (HTTP 500)"),
    "rate limit": (Reply(b"{}", 429, SOON), "limiting the rate (HTTP 429)"),
    "long rate limit": (Reply(b"{}", 429, (("Retry-After", "3600"),)), "limiting the rate (HTTP 429)"),
    "no credit": (Reply(b"{}", 402), "gave an error (HTTP 402)"),
    "wrong key": (Reply(json.dumps({"error": {"message": f"Wrong key: {KEY}"}}).encode(), 401), "(HTTP 401)"),
    "filter": (Reply(json.dumps({"error": {"message": f"No, {KEY}"}}).encode(), 400), "refused the meme"),
    "refusal": (says(None, refusal="I cannot help with that."), "it refused to answer"),
    "filtered answer": (says('{"chance": 0}', "content_filter"), "it refused to answer"),
    "cut short": (says('<think>Perhaps {"chance": 0}', "length"), "cut short"),
    "prose": (says("This meme is fine."), "not understood"),
    "probability": (gives(0.85), "not understood"),
    "page": (Reply(b"<html>Sign in</html>"), "not understood"),
    "no choices": (Reply(b'{"choices": []}'), "not understood"),
    "not UTF-8": (Reply(b"\xff\xfe"), "not understood"),
    "nested": (Reply(b"[" * 100_000), "not understood"),
    "huge": (gives(0, "a" * 2**21), "not understood"),
    "broken off": (Reply(b"{", length=100), "could not be reached"),
}
