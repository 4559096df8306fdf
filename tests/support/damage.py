"""Seeded damage to a file, for fuzzing its reader."""


def damaged(content, draw, pieces=(b"\0", b"\xff\xff\xff\xff", b"\xff\xff\xff\x7f")):
    """A few cuts, repeats, changed bytes and inserted `pieces`."""
    content = bytearray(content)
    for _ in range(draw.randint(1, 4)):
        start = draw.randrange(len(content) + 1)
        span = content[start : start + draw.choice([1, 1, 4, 30, len(content)])]
        piece = draw.choice(pieces)
        content[start : start + len(span)] = draw.choice(
            [b"", span * 2, draw.randbytes(1) + span[1:], piece + span, piece + span[len(piece) :]]
        )
    return bytes(content)
