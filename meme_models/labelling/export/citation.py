"""A release's BibTeX entry."""

import re
from dataclasses import dataclass
from datetime import date

from meme_models.policies import Policy

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
# BibTeX counts braces even after a backslash.
_LATEX |= {"{": r"\textbraceleft{}", "}": r"\textbraceright{}"} | {sign: f"\\{sign}" for sign in "&%$#_"}


@dataclass(frozen=True)
class ReleaseOptions:
    """The owner's choices: whether to give file names, whom to credit, and the release's address."""

    file_names: bool = False
    authors: tuple[str, ...] = ()
    url: str | None = None


def title_of(policy: Policy) -> str:
    return f"Memes labelled for {policy.name}"


def bibtex(policy: Policy, version: int, licence: str, options: ReleaseOptions) -> str:
    """Write the entry that cites a release. It is dated, since the next one replaces it."""
    today = date.today()
    fields = {
        "title": _as_text(title_of(policy)),
        "author": " and ".join(map(_as_text, options.authors)),
        "year": str(today.year),
        "url": options.url,
        "note": f"Release of {today}, policy version {version}. {licence}. Made with meme-models",
    }
    key = "_".join(["memes", *re.findall(r"[a-z0-9]+", policy.name.lower()), str(today.year)])
    return "\n".join(
        [f"@misc{{{key},", *(f"  {name} = {{{text}}}," for name, text in fields.items() if text), "}"]
    )


def _as_text(words: str) -> str:
    """Escape words for LaTeX, on one line."""
    return " ".join(words.split()).translate(str.maketrans(_LATEX))
