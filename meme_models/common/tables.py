"""Tables as people save them: CSV, TSV, JSONL and XLSX in, and text that stays text in a spreadsheet out."""

import csv
import io
import json
import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZipFile

from meme_models.common.errors import MemeModelsError
from meme_models.common.terminal import say

MAX_BYTES = 256 * 2**20
MAX_TITLE_LINES = 20
SEPARATORS = ",\t;|"
TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".xlsx")
_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")
_RULE_MARKS = "-\N{EN DASH}\N{EM DASH}=_:+` "

Columns = Mapping[str, Sequence[str]]
Row = dict[str, object]
_Lines = list[tuple[int, list[str]]]


class UnreadableTable(MemeModelsError):
    """The message names the file, the line and the cause."""


class NoHeader(UnreadableTable):
    """It may be a table of something else. `missing` has the columns that were not found."""

    def __init__(self, message: str, missing: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.missing = missing


class Line(NamedTuple):
    """A row as the file has it, by heading."""

    where: str
    cells: Row


class Record(NamedTuple):
    """A row, where it is, the heading of each column that was found, and all of the file's headings."""

    where: str
    cells: Row
    found: Mapping[str, str]
    headings: Sequence[str]


@dataclass(frozen=True)
class _Wanted:
    spellings: Columns
    required: Sequence[str]

    def is_header(self, places: Mapping[str, int]) -> bool:
        return bool(places) and all(name in places for name in self.required)


def read_table(path: str | Path, columns: Columns, optional: Collection[str] = ()) -> list[Row]:
    """Read the named columns of a UTF-8 CSV, TSV, JSONL or JSON file, or of an XLSX; others are ignored.

    `columns` maps each name to the other spellings that it may have in the file. Every row has every
    name. Text is stripped. Cells of a CSV or XLSX are text; JSON values keep their type. An absent or empty
    cell is None in an `optional` column, and an error elsewhere.
    """
    spellings = {name: (name, *others) for name, others in columns.items()}
    return [record.cells for record in read_records(path, spellings, optional)]


def read_records(path: str | Path, spellings: Columns, optional: Collection[str] = ()) -> list[Record]:
    """As `read_table`, but a column goes only by its `spellings`, and each row says where it is."""
    return pick_columns(path, read_lines(path, spellings, optional), spellings, optional)


def read_lines(path: str | Path, spellings: Columns, optional: Collection[str] = ()) -> Iterator[Line]:
    """Every column of each row. The `spellings` serve only to find the header."""
    with _naming(path):
        yield from _lines(Path(path), _Wanted(spellings, [one for one in spellings if one not in optional]))


def pick_columns(
    path: str | Path, lines: Iterable[Line], spellings: Columns, optional: Collection[str] = ()
) -> list[Record]:
    """The second half of `read_records`, for lines that need work in between."""
    known: dict[tuple[str, ...], tuple[dict[str, str], Sequence[str]]] = {}
    records = []
    for where, cells in lines:
        if (headings := tuple(cells)) not in known:
            with _naming(path):
                places = find_columns(headings, spellings)
            known[headings] = {name: headings[at] for name, at in places.items()}, headings
        found = known[headings][0]
        row: Row = {name: _tidy(cells[found[name]]) if name in found else None for name in spellings}
        if lacking := [name for name in spellings if row[name] is None and name not in optional]:
            raise UnreadableTable(f"{path}: {where} has no {lacking[0]}")
        records.append(Record(where, row, *known[headings]))
    return records


def report_unused_columns(source: str, records: Sequence[Record], unread: Collection[str] = ()) -> None:
    """Tell the user which columns were not picked. Those picked under a name in `unread` count as unused."""
    unused: dict[str, None] = {}
    for headings, found in {tuple(record.headings): record.found for record in records}.items():
        used = {heading for name, heading in found.items() if name not in unread}
        unused |= dict.fromkeys(heading for heading in headings if heading not in used)
    if unused:
        say(f"{source}: these columns are not used: {', '.join(unused)}.")


def spreadsheet_text(value: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula. Numbers pass unchanged."""
    if isinstance(value, str) and (
        value.startswith(("\t", "\r")) or value.lstrip().startswith(tuple("=+-@"))
    ):
        return f"'{value}"
    return value


def normalise_heading(heading: str) -> str:
    return re.sub(r"[\s_-]+", "", heading).casefold().rstrip("?:*")


def find_columns(headings: Sequence[str], spellings: Columns) -> dict[str, int]:
    """Where each column is. Its spellings count in order."""
    plain = [normalise_heading(heading) for heading in headings]
    places = {}
    for name, words in spellings.items():
        found = next((word for word in map(normalise_heading, words) if word in plain), None)
        if found is None:
            continue
        if plain.count(found) > 1:
            raise UnreadableTable(f"two columns are named {headings[plain.index(found)].strip()!r}")
        places[name] = plain.index(found)
    return places


def _tidy(cell: object) -> object:
    return cell.strip() or None if isinstance(cell, str) else cell


@contextmanager
def _naming(path: str | Path) -> Iterator[None]:
    try:
        yield
    except UnreadableTable as error:
        error.args = (f"{path}: {error}",)
        raise


def _lines(path: Path, wanted: _Wanted) -> Iterator[Line]:
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    _check_size(len(data))
    if path.suffix.lower() == ".xlsx":
        return _workbook_lines(path, data, wanted)
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UnreadableTable(f"line {line} is not UTF-8 text; save the file as CSV UTF-8") from None
    if not text.strip():
        raise NoHeader("it is empty")
    is_json = path.suffix.lower() in (".json", ".jsonl") or re.match(r"\s*(\[\s*)?\{", text)
    return _json_lines(text) if is_json else _delimited_lines(text, wanted)


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise UnreadableTable(f"larger than the limit of {MAX_BYTES >> 20} MB")


def _parse(content: str, where: str, expected: str) -> Any:
    try:
        return json.loads(content)
    except RecursionError:
        raise UnreadableTable(f"{where} is nested too deeply") from None
    except ValueError as error:
        raise UnreadableTable(f"{where} is not {expected} ({getattr(error, 'msg', error)})") from None


def _json_records(text: str) -> Iterator[tuple[str, object]]:
    if text.lstrip().startswith("["):
        for number, record in enumerate(_parse(text, "the file", "one JSON array"), 1):
            yield f"record {number}", record
        return
    for line, content in enumerate(io.StringIO(text, newline=None), 1):
        if content.strip():
            yield f"line {line}", _parse(content, f"line {line}", "one JSON object")


def _json_lines(text: str) -> Iterator[Line]:
    for where, record in _json_records(text):
        if not isinstance(record, dict):
            raise UnreadableTable(f"{where} is not one JSON object")
        yield Line(where, record)


def _header(candidates: Iterable[tuple[int, str, list[str]]], wanted: _Wanted) -> tuple[int, str, list[str]]:
    """Of lines as (number, separator, cells), the first that names every required column.

    A title may be one column's name, so a line that names only one gives way to a later one that names more.
    """
    closest: dict[str, int] = {}
    best, most = None, 0
    for candidate in candidates:
        if best and most > 1 and candidate[0] > best[0]:
            break
        places = find_columns(candidate[2], wanted.spellings)
        if wanted.is_header(places) and len(places) > most:
            best, most = candidate, len(places)
        closest = max(closest, places, key=len)
    if best:
        return best
    missing = [name for name in wanted.required or wanted.spellings if name not in closest]
    names = "; ".join(" or ".join(list(dict.fromkeys(wanted.spellings[name]))[:4]) for name in missing)
    raise NoHeader(f"found no header row with these columns: {names}", missing)


def _under_header(unit: str, headings: list[str], lines: _Lines) -> Iterator[Line]:
    """Without empty rows, rules of dashes, and the header again.

    A column that holds something under no heading, or under one that is taken, goes by its number.
    """
    headings = [heading.strip() for heading in headings]
    rows = [
        (line, cells)
        for line, cells in lines
        if "".join(cells).strip(_RULE_MARKS) and [cell.lstrip("\ufeff") for cell in cells] != headings
    ]
    places: dict[str, int] = {}
    for at in range(max([len(headings), *(len(cells) for _, cells in rows)])):
        if at < len(headings) and headings[at] and headings[at] not in places:
            places[headings[at]] = at
        elif any(cells[at] for _, cells in rows if at < len(cells)):
            places[f"column {at + 1}"] = at
    for line, cells in rows:
        yield Line(
            f"{unit} {line}", {key: cells[at] if at < len(cells) else "" for key, at in places.items()}
        )


def _workbook_lines(path: Path, data: bytes, wanted: _Wanted) -> Iterator[Line]:
    """A sheet that explains the columns names one a row, so it gives way to a sheet with a full header."""
    sheets, headers, problems = _sheets(data), {}, []
    for title, lines in sheets.items():
        try:
            headers[title] = _header(((n, "", row) for n, row in lines[: MAX_TITLE_LINES + 1]), wanted)
        except NoHeader as error:
            problems.append(error)
    if not headers:
        raise min(problems, key=lambda error: len(error.missing), default=NoHeader("it has no sheet"))
    full = [title for title, header in headers.items() if len(find_columns(header[2], wanted.spellings)) > 1]
    if len(tables := full or list(headers)) > 1:
        raise UnreadableTable(f"several sheets hold a table ({', '.join(tables)}); save each as its own file")
    line, _, headings = headers[tables[0]]
    yield from _under_header("row", headings, sheets.pop(tables[0])[line:])
    # Said last, so that a look at the first row is silent.
    if unread := [title for title, lines in sheets.items() if any(any(cells) for _, cells in lines)]:
        say(f"{path}: the table is on the sheet {tables[0]}. These sheets are not read: {', '.join(unread)}.")


def _sheets(data: bytes) -> dict[str, _Lines]:
    import openpyxl

    try:
        archive = ZipFile(io.BytesIO(data))
        _check_size(sum(member.file_size for member in archive.infolist()))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # About styles and drop-down lists, which it would not save.
            sheets = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets
            return {sheet.title: _sheet_lines(sheet, archive) for sheet in sheets}
    except UnreadableTable:
        raise
    except Exception as error:  # zipfile, the XML parser and openpyxl each have their own types.
        raise UnreadableTable(f"not an Excel workbook, or a damaged or locked one ({error})") from error


def _sheet_lines(sheet: Any, archive: ZipFile) -> _Lines:
    """A cell that is merged down several rows counts for each of them that holds anything."""
    from openpyxl.utils import range_boundaries

    sheet.reset_dimensions()  # Some programs state too small a size, which would drop rows.
    rows = [["" if cell is None else str(cell).strip() for cell in row] for row in sheet.values]
    # openpyxl gives the merged ranges only if it builds every cell of the sheet, empty ones too.
    for merged in _MERGED.findall(archive.read(sheet._worksheet_path)):
        column, top, _, bottom = range_boundaries(merged.decode())
        if top <= len(rows) and column <= len(rows[top - 1]):
            for row in filter(any, rows[top:bottom]):
                row += [""] * (column - len(row))
                row[column - 1] = rows[top - 1][column - 1]
    return list(enumerate(rows, 1))


def _delimited_lines(text: str, wanted: _Wanted) -> Iterator[Line]:
    starts = enumerate(islice(io.StringIO(text, newline=None), MAX_TITLE_LINES + 1), 1)
    splits = (
        (
            line,
            mark,
            next(csv.reader([start[: csv.field_size_limit()]], delimiter=mark, skipinitialspace=True)),
        )
        for line, start in starts
        for mark in SEPARATORS
    )
    header_line, separator, headings = _header(splits, wanted)
    body = list(io.StringIO(text, newline=None))[header_line:]
    places = find_columns(headings, wanted.spellings)
    try:
        lines = _quoted_lines(body, header_line, separator, [places[name] for name in wanted.required])
    except UnreadableTable:
        if separator != "\t":
            raise
        # Most programs write tab-separated text with no quoting, so its quotation marks are the caption's.
        lines = [(line, _cut(content, separator)) for line, content in enumerate(body, header_line + 1)]
    for line, cells in lines:
        if any(cells[len(headings) :]):
            raise UnreadableTable(
                f"line {line} has {len(cells)} cells and the header has {len(headings)}; "
                f"put quotation marks around text that holds {separator!r}"
            )
    return _under_header("line", headings, lines)


def _cut(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in line.split(separator)]


def _quoted_lines(body: list[str], above: int, separator: str, required: list[int]) -> _Lines:
    """A quotation mark that opens by mistake may close rows later, so lines within a cell are looked at."""
    reader = csv.reader(body, delimiter=separator, skipinitialspace=True, strict=True)
    lines, within, done = [], [], 0
    try:
        for raw in reader:
            lines.append((above + done + 1, [cell.strip() for cell in raw]))
            if reader.line_num > done + 1:
                within.append((lines[-1], body[done : reader.line_num]))
            done = reader.line_num
    except csv.Error as error:
        raise UnreadableTable(f"line {above + done + 1}: {error}; check its quotation marks") from None
    kinds = {(at, _kind(row[at])) for _, row in lines for at in required if at < len(row)} if within else ()
    for (line, row), contents in within:
        keys = [at for at in required if at < len(row) and "\n" not in row[at]]
        first, *later = (
            len(cells) >= len(row) and all((at, _kind(cells[at])) in kinds for at in keys)
            for cells in (_cut(content, separator) for content in contents)
        )
        if keys and first and any(later):
            raise UnreadableTable(f"line {line} opens a quotation that takes in the rows after it; close it")
    return lines


def _kind(cell: str) -> str:
    """What the cells of one column tend to share: a file's suffix, or the text with its numbers masked."""
    suffix = re.search(r"\.[a-z]{3,4}$", cell.casefold())
    return suffix[0] if suffix else re.sub(r"\d+", "0", cell.casefold())


def markdown_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
