"""Match the names in a table to files that we have, whether they are paths or the addresses of a web tool."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from itertools import takewhile
from pathlib import PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

_Parts = tuple[str, ...]

_ADDRESS = re.compile(r"\w\w+://|/(data/(upload|local-files)|storage-data)/|upload/\d+/[0-9a-f]{8}-")
_IN_QUERY = re.compile(r"/(?:local-files/?\?d|uploaded/?\?filepath)=(.*)")
# Label Studio puts eight digits before the name of an upload.
_UPLOAD = re.compile(r"(?:^|/)upload/(?:\d+/)?[0-9a-f]{8}-([^/]+)$")


class Match(NamedTuple):
    """The files that a name may mean. It is `contested` if another name fits its file at least as well."""

    files: set[str]
    contested: bool = False


def is_address(name: str) -> bool:
    """Check whether a name is a URL, or one of Label Studio's paths for a stored file."""
    return bool(_ADDRESS.match(name))


def path_in(name: str) -> str:
    """Extract the percent-decoded file path from an address. Any other name comes back as it is."""
    if not is_address(name):
        return name
    query = _IN_QUERY.search(name)
    return unquote(query[1] if query else name.partition("?")[0]).replace("\\", "/")


class FileNames:
    """An index for finding files by name, built from (name, file) pairs. A file may have several names."""

    def __init__(self, named: Iterable[tuple[str, str]]) -> None:
        self._by_ending: dict[str, list[tuple[_Parts, str]]] = defaultdict(list)
        self._by_upload_name: dict[str, list[tuple[_Parts, str]]] = defaultdict(list)
        for name, file in named:
            if parts := _path_parts(name):
                self._by_ending[parts[-1]].append((parts, file))
                self._by_upload_name[_as_uploaded(parts[-1])].append((parts, file))
                if (stem := PurePosixPath(parts[-1]).stem) != parts[-1]:
                    self._by_ending[stem].append(((*parts[:-1], stem), file))

    def match(self, names: Iterable[str]) -> dict[str, Match]:
        """Find the files that each of a table's names may mean. Two addresses for one file are contested."""
        paths = {name: path_in(name) for name in names}
        nearest = {path: self._nearest(path) for name, path in paths.items() if is_address(name)}
        claims = defaultdict(list)
        for depth, found in nearest.values():
            for entry in found:
                claims[entry].append(depth)

        def match_address(path: str) -> Match:
            depth, found = nearest[path]
            contested = any(sum(other >= depth for other in claims[entry]) > 1 for entry in found)
            return Match({file for _, file in found}, contested)

        return {
            name: match_address(paths[name]) if is_address(name) else self._match_path(name) for name in paths
        }

    def _match_path(self, name: str) -> Match:
        """Find the files whose path ends like this one. The suffix may be left off."""
        parts = _path_parts(name)
        named = self._by_ending.get(parts[-1], []) if parts else []
        return Match({file for known, file in named if known[-len(parts) :] == parts[-len(known) :]})

    def _nearest(self, path: str) -> tuple[int, set[tuple[_Parts, str]]]:
        """Find the files whose path ends most like this one, and how many trailing parts agree."""
        parts = _path_parts(path)
        named = self._by_ending.get(parts[-1], []) if parts else []
        if not named and (upload := _UPLOAD.search(path)):
            return 0, set(self._by_upload_name.get(_as_uploaded(upload[1]), []))
        depths = {entry: _common_suffix_length(entry[0], parts) for entry in named}
        best = max(depths.values(), default=0)
        return best, {entry for entry, depth in depths.items() if depth == best}


def _path_parts(name: str) -> _Parts:
    """Split a path, with either kind of slash, into its Unicode-normalised parts."""
    return PurePosixPath(unicodedata.normalize("NFC", name.strip().replace("\\", "/"))).parts


def _as_uploaded(name: str) -> str:
    """Rename a file as Label Studio does on upload: spaces become underscores, and punctuation goes."""
    return re.sub(r"[^-\w.]", "", unicodedata.normalize("NFC", name).replace(" ", "_"))


def _common_suffix_length(one: _Parts, other: _Parts) -> int:
    """Count the trailing parts that two paths share."""
    pairs = zip(reversed(one), reversed(other), strict=False)
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
