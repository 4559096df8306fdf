"""Parse Pinterest addresses, and download pins with gallery-dl.

gallery-dl is GPL software, so it is run as a program and never imported.
"""

import json
import os
import re
import shutil
import subprocess
import sysconfig
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qs, quote, urlsplit

from meme_models.common.errors import MemeModelsError, UsageError
from meme_models.common.terminal import progress, say
from meme_models.sources.files import MAX_BYTES
from meme_models.sources.kinds import PICTURE

SEARCH_LIMIT = 250

_HOST = re.compile(r"(?:\w+\.)?pinterest\.(?:com|[a-z]{2}|com?\.[a-z]{2})|pin\.it")
_PIN = re.compile(r"https://www\.pinterest\.com/pin/([\w-]{1,200})/", re.ASCII)


def is_address(source: str) -> bool:
    """Return whether a source is an http or https URL."""
    return source.lower().startswith(("http://", "https://"))


def check_address(address: str) -> None:
    """Raise `UsageError` unless the URL is on a Pinterest host."""
    host = re.match(r"https?://([^/?#]*)", address, re.IGNORECASE)
    if not (host and _HOST.fullmatch(host[1].lower())):
        raise UsageError(f"{address} is not the address of a Pinterest pin, board or search")


def pin_address(pin_id: object) -> str | None:
    """Build a pin's canonical URL from its id, or return None if the id is not valid."""
    address = f"https://www.pinterest.com/pin/{pin_id}/"
    return address if isinstance(pin_id, str | int) and is_pin(address) else None


def is_pin(address: str) -> bool:
    """Return whether a URL is a pin's canonical one."""
    return bool(_PIN.fullmatch(address))


def address_in_file_name(name: str) -> str | None:
    """Recover a pin's URL from the name that gallery-dl gave its file, or return None."""
    match = re.match(r"pinterest_(\d+)[_.]", name)
    return pin_address(match[1]) if match else None


def search_address(keyword: str) -> str:
    """Build the URL of a Pinterest search for "KEYWORD memes"."""
    return f"https://www.pinterest.com/search/pins/?q={quote(f'{keyword} memes')}"


def searched_for(address: str) -> str | None:
    """Return the query of a Pinterest search URL, or None for any other URL."""
    parts = urlsplit(address)
    return parse_qs(parts.query).get("q", [""])[0] or None if parts.path.startswith("/search/") else None


# Pinterest also refuses single pins and pictures, so one refusal among many pins is not yet a block.
_MAX_FAILURES_IN_A_ROW = 5
_LOG_LINE = re.compile(r"\[(?P<part>[\w.-]+)\]\[(?P<level>warning|error)\] (?P<message>.*)")
_GONE = re.compile(r"NotFoundError|HttpError: '404 ")
# The last is a page, such as a sign-in wall, where data was expected.
_REFUSED = re.compile(
    r"API request failed|HttpError: '40[13] |ChallengeError|.*KeyError - 'resource_response'"
)
_RATE_LIMITED = "Pinterest says that this computer has made too many requests (429). Wait an hour or so."
_NO_PICTURES = (
    "Pinterest has stopped giving pictures: it may be down, or blocking this computer. Wait a while."
)
_BLOCKED = (
    "Pinterest refuses the requests, so it may be blocking this computer or want a sign-in. "
    "Wait, or put your browser's cookies in gallery-dl's config."
)


class Miss(NamedTuple):
    """Why an address gave no picture. `failed` is false if it was reached and has nothing to import."""

    reason: str
    failed: bool = True


_NO_PICTURE = Miss("it has no picture, and videos are not fetched", failed=False)
_NO_PINS = Miss("Pinterest gave no pins", failed=False)


class Report:
    """The outcome of a download, parsed from gallery-dl's output.

    `misses` maps each address that gave no picture to the reason. `stop` says why the download was cut short.
    """

    def __init__(self, addresses: Sequence[str]) -> None:
        # An address has no pins, and a pin no picture, until one arrives.
        self.misses = dict.fromkeys(addresses[:1], _NO_PINS)
        self.stop: str | None = None
        self._address = self._pin = addresses[0] if addresses else ""
        self._warning = self._last_line = ""
        self._failures = 0
        self._stop_if_last: str | None = None

    def follow(self, lines: Iterable[str]) -> Iterator[str]:
        """Update the report from gallery-dl's output lines, yielding each pin's URL as it starts."""
        for line in filter(None, map(str.strip, lines)):
            self._last_line = line
            match line.split(" ", 1):
                case ["address", address]:
                    self._address, self._warning = address, ""
                    self.misses[address] = _NO_PINS
                case ["pin", pin]:
                    self._clear_miss(self._address, _NO_PINS)
                    self._pin, self._warning = pin_address(pin) or pin, ""
                    self.misses[self._pin] = _NO_PICTURE
                    yield self._pin
                case ["picture"]:
                    self._clear_miss(self._pin, _NO_PICTURE)
                case ["fetched"]:
                    self._reset_failures()
                case ["rate-limited"]:
                    self._stop_fetching(_RATE_LIMITED)
                case _ if logged := _LOG_LINE.fullmatch(line):
                    self._handle_log_line(**logged.groupdict())
            if self.stop:
                return

    def finish(self, status: int) -> None:
        """Set `stop` if gallery-dl ended on a refusal, or with an exit status that no miss explains."""
        if self._stop_if_last:
            self._stop_fetching(self._stop_if_last)
        elif status < 0 or (status and not any(miss.failed for miss in self.misses.values())):
            self._stop_fetching(f"gallery-dl ended with status {status}: {self._last_line}")

    def raise_if_stopped(self) -> None:
        """Raise an error with the reason if the download was cut short."""
        if self.stop:
            raise MemeModelsError(
                f"{self.stop}\nWhat was fetched is kept. Run the same command again to go on."
            )

    def _clear_miss(self, address: str, miss: Miss) -> None:
        """Remove an address's recorded miss, if it is this provisional one."""
        if self.misses.get(address) == miss:
            del self.misses[address]

    def _handle_log_line(self, part: str, level: str, message: str) -> None:
        """Classify a warning or error from gallery-dl, and record it against its pin or address."""
        if part in ("config", "cookies") or message.startswith("cookies:"):
            say(f"gallery-dl: {message}")
        elif message.startswith("File size larger"):
            self.misses[self._pin] = Miss(f"the file is over the limit of {MAX_BYTES >> 20} MB", failed=False)
        elif unread := re.match(r"(\S+): Error when extracting", message):
            self.misses[pin_address(unread[1]) or self._address] = Miss(f"gallery-dl failed: {message}")
        elif level == "warning":
            self._warning = re.sub(r" for 'http.*", "", message)
        elif _GONE.match(message):
            what = "the pin is dead" if "/pin/" in self._address else "Pinterest shows no pin or board there"
            self.misses[self._address] = Miss(what)
            self._reset_failures()
        elif message.startswith("Failed to download"):
            reason = f"its picture could not be fetched: {self._warning}"
            self._record_failure(self._pin, reason, _NO_PICTURES)
        elif _REFUSED.match(message):
            # gallery-dl warns when it has given up on a server's error or a connection, and not when refused.
            outage = self._warning and f"Pinterest could not be reached: {self._warning}"
            self._stop_if_last = outage or _BLOCKED
            self._record_failure(self._address, outage or "Pinterest refused the request", self._stop_if_last)
        else:
            reason = f"gallery-dl failed: {message}"
            self._record_failure(self._address, reason, reason)

    def _reset_failures(self) -> None:
        self._failures, self._warning, self._stop_if_last = 0, "", None

    def _record_failure(self, address: str, reason: str, stop: str) -> None:
        """Record and print a failed address, and stop the download after too many in a row."""
        say(f"{address}: {reason}")
        self.misses[address] = Miss(reason)
        self._warning = ""
        self._failures += 1
        if self._failures >= _MAX_FAILURES_IN_A_ROW:
            self._stop_fetching(stop)

    def _stop_fetching(self, reason: str) -> None:
        """Print why the download stops, and set `stop`."""
        say(f"Stopped fetching. {reason}")
        self.stop = reason
        self._clear_miss(self._address, _NO_PINS)


# gallery-dl also reads the user's own config, for their cookies, proxy and pace. A setting given on the
# command line outranks that, so whatever picks, names or handles files is set here.
_OFF = """
    archive filename extension-map path-restrict path-sub part-directory filesize-min write-pages
    http-metadata metadata-http keywords-global keywords-eval postprocessor-options follow input-files
    image-filter child-filter chapter-filter file-range image-range post-range child-range chapter-range
    file-unique image-unique date-before date-after whitelist-tags blacklist-tags
    category-map signals-ignore signals-actions log logfile errorfile unsupportedfile async
"""
_ON = "download children skip part postprocess sections stories videos filters-environment"
# Post-processors add up over the levels of the config, so each level is emptied.
_PAGE_KINDS = "user allpins created section search pin board related-pin related-board pinit"
_LEVELS = ["extractor", "extractor.pinterest", *map("extractor.pinterest.{}".format, _PAGE_KINDS.split())]
_PRINTERS = [
    {"name": "metadata", "event": event, "filename": "-", "content-format": line}
    for event, line in {"post": "pin {id}\n", "prepare": "picture\n", "after,skip": "fetched\n"}.items()
]
_EXTENSIONS = ["", *PICTURE.suffixes.replace(".", "").split()]
_SETTINGS: dict[str, object] = {
    **dict.fromkeys(_OFF.split()),
    **dict.fromkeys(_ON.split(), True),
    **{f"{level}.postprocessors": None for level in _LEVELS},
    # These two make it print what `Report` reads.
    "output": {
        "mode": "null",
        "progress": "address {url}",
        "stdout": {"encoding": "utf-8", "line_buffering": True},
        "stderr": {"encoding": "utf-8"},
    },
    "postprocessors": [{"name": "metadata"}, *_PRINTERS],
    # Left alone, it would sleep for minutes at each address, in silence.
    "actions": {"*:^'429 ": "exit rate-limited"},
    "retries": 2,
    "filesize-max": str(MAX_BYTES),
    # `videos=false` would not cover story pins.
    "file-filter": f"extension in {_EXTENSIONS}",
    # `--range` starts again in each board and section, where this one record of the pins lasts the whole run.
    "keywords": {"_numbers": {}},
}


def download(addresses: Sequence[str], folder: Path, limit: int | None = None) -> Report:
    """Fetch the pictures of at most `limit` pins, with their sidecar files, into a folder.

    gallery-dl passes over files that are already there, so an interrupted download goes on.
    """
    for address in addresses:
        check_address(address)
    report = Report(addresses)
    if not addresses:
        return report
    with subprocess.Popen(
        [*_command(folder, limit), *addresses],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as process:
        try:
            for _ in progress(report.follow(process.stdout or ()), "Fetching", unit="pin"):
                pass
            if not report.stop:
                report.finish(process.wait())
        finally:
            process.terminate()
    for unfinished in folder.glob("*.part"):
        unfinished.unlink()
    return report


def _command(folder: Path, limit: int | None) -> list[str]:
    """Build the gallery-dl command that downloads at most `limit` pins. Raise if it is not installed."""
    # An extra's program lies beside ours, in an environment that may not be activated.
    path = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    if not (program := shutil.which("gallery-dl", path=path)):
        raise MemeModelsError(
            "Importing from Pinterest needs gallery-dl: pip install 'meme-models[pinterest]'"
        )
    # A feed also holds things that are not pins. Their count of files is 0.
    wanted = "count"
    if limit:
        wanted += f" and (_numbers.setdefault(id, len(_numbers)) < {limit} or terminate())"
    settings = (f"--option={name}={json.dumps(value)}" for name, value in _SETTINGS.items())
    return [program, "--no-colors", "--directory", str(folder), "--post-filter", wanted, *settings]
