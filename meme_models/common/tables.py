"""Read CSV, TSV, JSONL and XLSX tables as people save them, and write text safely into tables."""

import csv
import io
import json
import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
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
_QUOTING = 'Text such as "hi" there is written as """hi"" there".'
_RULE_MARKS = "-\N{EN DASH}\N{EM DASH}=_:+` "
_csv_reader = partial(csv.reader, skipinitialspace=True)

Columns = Mapping[str, Sequence[str]]
Row = dict[str, object]
_NumberedRows = list[tuple[int, list[str]]]


class UnreadableTable(MemeModelsError):
    """A table cannot be read. The message names the file, the line and the cause."""


class NoHeader(UnreadableTable):
    """No header row has the wanted columns, so it may be another kind of table. `missing` lists them."""

    def __init__(self, message: str, missing: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.missing = missing


class Line(NamedTuple):
    """A row's position in its file, and all of its cells by heading."""

    where: str
    cells: Row


class Record(NamedTuple):
    """A row's position and its wanted cells, with the heading `found` for each, and all the `headings`."""

    where: str
    cells: Row
    found: Mapping[str, str]
    headings: Sequence[str]


def read_table(path: str | Path, columns: Columns, optional: Collection[str] = ()) -> list[Row]:
    """Read the named columns of a UTF-8 CSV, TSV, JSONL or JSON file, or of an XLSX; others are ignored.

    `columns` maps each name to the other spellings that it may have in the file. Every row has every
    name. Text is stripped. Cells of a CSV or XLSX are text; JSON values keep their type. An absent or empty
    cell is None in an `optional` column, and an error elsewhere.
    """
    spellings = {name: (name, *others) for name, others in columns.items()}
    return [record.cells for record in read_records(path, spellings, optional)]


def read_records(path: str | Path, spellings: Columns, optional: Collection[str] = ()) -> list[Record]:
    """Read the wanted columns of a table, each found by its `spellings`, with every row's position."""
    return pick_columns(path, read_lines(path, spellings, optional), spellings, optional)


def read_lines(path: str | Path, spellings: Columns, optional: Collection[str] = ()) -> Iterator[Line]:
    """Yield every row of a table with all of its columns. The `spellings` serve only to find the header."""
    with _errors_naming(path):
        yield from _read_file(Path(path), spellings, [name for name in spellings if name not in optional])


def pick_columns(
    path: str | Path, lines: Iterable[Line], spellings: Columns, optional: Collection[str] = ()
) -> list[Record]:
    """Keep the wanted columns of each line, under their standard names. Refuse an empty required cell."""
    known: dict[tuple[str, ...], tuple[dict[str, str], Sequence[str]]] = {}
    records = []
    for where, cells in lines:
        if (headings := tuple(cells)) not in known:
            with _errors_naming(path):
                indices = find_columns(headings, spellings)
            known[headings] = {name: headings[index] for name, index in indices.items()}, headings
        found = known[headings][0]
        row: Row = {name: _strip(cells[found[name]]) if name in found else None for name in spellings}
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


def list_some(names: Sequence[str], limit: int = 10) -> str:
    """Join the first `limit` names with commas, and count the rest."""
    return ", ".join(names[:limit]) + (f" and {len(names) - limit} more" if len(names) > limit else "")


def normalise_heading(heading: str) -> str:
    """Fold a heading's case, and drop its spaces, underscores, hyphens and trailing `?`, `:` or `*`."""
    return re.sub(r"[\s_-]+", "", heading).casefold().rstrip("?:*")


def find_columns(headings: Sequence[str], spellings: Columns) -> dict[str, int]:
    """Map each wanted column to the index of its heading, trying its spellings in order."""
    plain = [normalise_heading(heading) for heading in headings]
    indices = {}
    for name, words in spellings.items():
        found = next((word for word in map(normalise_heading, words) if word in plain), None)
        if found is None:
            continue
        if plain.count(found) > 1:
            raise UnreadableTable(f"two columns are named {headings[plain.index(found)].strip()!r}")
        indices[name] = plain.index(found)
    return indices


def _strip(cell: object) -> object:
    """Strip a text cell, and turn an empty one into None."""
    return cell.strip() or None if isinstance(cell, str) else cell


@contextmanager
def _errors_naming(path: str | Path) -> Iterator[None]:
    """Put the file's path before the message of any `UnreadableTable` raised inside."""
    try:
        yield
    except UnreadableTable as error:
        error.args = (f"{path}: {error}",)
        raise


def _read_file(path: Path, spellings: Columns, required: Sequence[str]) -> Iterator[Line]:
    """Read a table's rows, as a workbook, JSON or delimited text. Refuse one too large or not UTF-8."""
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    _refuse_if_too_large(len(data))
    if path.suffix.lower() == ".xlsx":
        return _workbook_lines(path, data, spellings, required)
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UnreadableTable(f"line {line} is not UTF-8 text; save the file as CSV UTF-8") from None
    if not text.strip():
        raise NoHeader("it is empty")
    is_json = path.suffix.lower() in (".json", ".jsonl") or re.match(r"\s*(\[\s*)?\{", text)
    return _json_lines(text) if is_json else _delimited_lines(path, text, spellings, required)


def _refuse_if_too_large(size: int) -> None:
    if size > MAX_BYTES:
        raise UnreadableTable(f"larger than the limit of {MAX_BYTES >> 20} MB")


def _parse_json(content: str, where: str, expected: str) -> Any:
    """Parse JSON, or raise an `UnreadableTable` that says where it is and what was expected."""
    try:
        return json.loads(content)
    except RecursionError:
        raise UnreadableTable(f"{where} is nested too deeply") from None
    except ValueError as error:
        raise UnreadableTable(f"{where} is not {expected} ({getattr(error, 'msg', error)})") from None


def _json_lines(text: str) -> Iterator[Line]:
    """Read the objects of a JSON array or of JSONL text."""
    if text.lstrip().startswith("["):
        array = _parse_json(text, "the file", "one JSON array")
        records = ((f"record {number}", record) for number, record in enumerate(array, 1))
    else:
        records = (
            (f"line {number}", _parse_json(line, f"line {number}", "one JSON object"))
            for number, line in enumerate(io.StringIO(text, newline=None), 1)
            if line.strip()
        )
    for where, record in records:
        if not isinstance(record, dict):
            raise UnreadableTable(f"{where} is not one JSON object")
        yield Line(where, record)


def _find_header(
    candidates: Iterable[tuple[int, str, list[str]]], spellings: Columns, required: Sequence[str]
) -> tuple[int, str, list[str]]:
    """Pick the header among (line number, separator, cells): the first to name every required column.

    A title may be one column's name, so a line that names only one gives way to a later one that names more.
    """
    closest: dict[str, int] = {}
    best, most = None, 0
    for candidate in candidates:
        if best and most > 1 and candidate[0] > best[0]:
            break
        indices = find_columns(candidate[2], spellings)
        if len(indices) > most and all(name in indices for name in required):
            best, most = candidate, len(indices)
        closest = max(closest, indices, key=len)
    if best:
        return best
    missing = [name for name in required or spellings if name not in closest]
    names = "; ".join(" or ".join(list(dict.fromkeys(spellings[name]))[:4]) for name in missing)
    raise NoHeader(f"found no header row with these columns: {names}", missing)


def _key_by_heading(unit: str, headings: list[str], lines: _NumberedRows) -> Iterator[Line]:
    """Yield rows as cells by heading, skipping empty rows, rules of dashes, and repeats of the header.

    A column that holds something under no heading, or under one that is taken, goes by its number.
    """
    headings = [heading.strip() for heading in headings]
    rows = [
        (line, cells)
        for line, cells in lines
        if "".join(cells).strip(_RULE_MARKS) and [cell.lstrip("\ufeff") for cell in cells] != headings
    ]
    indices: dict[str, int] = {}
    for index in range(max([len(headings), *(len(cells) for _, cells in rows)])):
        if index < len(headings) and headings[index] and headings[index] not in indices:
            indices[headings[index]] = index
        elif any(cells[index] for _, cells in rows if index < len(cells)):
            indices[f"column {index + 1}"] = index
    for line, cells in rows:
        row: Row = {key: cells[index] if index < len(cells) else "" for key, index in indices.items()}
        yield Line(f"{unit} {line}", row)


def _workbook_lines(path: Path, data: bytes, spellings: Columns, required: Sequence[str]) -> Iterator[Line]:
    """Yield the rows of the one sheet of an XLSX that holds the table, and name the sheets left unread.

    A sheet that explains the columns names one a row, so it gives way to a sheet with a full header.
    """
    sheets, headers, problems = _read_sheets(data), {}, []
    for title, lines in sheets.items():
        candidates = ((number, "", cells) for number, cells in lines[: MAX_TITLE_LINES + 1])
        try:
            headers[title] = _find_header(candidates, spellings, required)
        except NoHeader as error:
            problems.append(error)
    if not headers:
        raise min(problems, key=lambda error: len(error.missing), default=NoHeader("it has no sheet"))
    full = [title for title, header in headers.items() if len(find_columns(header[2], spellings)) > 1]
    if len(tables := full or list(headers)) > 1:
        raise UnreadableTable(f"several sheets hold a table ({', '.join(tables)}); save each as its own file")
    line, _, headings = headers[tables[0]]
    yield from _key_by_heading("row", headings, sheets.pop(tables[0])[line:])
    # Said last, so that a look at the first row is silent.
    if unread := [title for title, lines in sheets.items() if any(any(cells) for _, cells in lines)]:
        say(f"{path}: the table is on the sheet {tables[0]}. These sheets are not read: {', '.join(unread)}.")


def _read_sheets(data: bytes) -> dict[str, _NumberedRows]:
    """Read every sheet of an XLSX as numbered rows of text. Refuse a damaged or oversized workbook."""
    import openpyxl

    try:
        archive = ZipFile(io.BytesIO(data))
        _refuse_if_too_large(sum(member.file_size for member in archive.infolist()))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # About styles and drop-down lists, which it would not save.
            sheets = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets
            return {sheet.title: _sheet_lines(sheet, archive) for sheet in sheets}
    except UnreadableTable:
        raise
    except Exception as error:  # zipfile, the XML parser and openpyxl each have their own types.
        raise UnreadableTable(f"not an Excel workbook, or a damaged or locked one ({error})") from error


def _sheet_lines(sheet: Any, archive: ZipFile) -> _NumberedRows:
    """Read a sheet as numbered rows of text, copying a merged cell down into each row that is not empty."""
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


def _delimited_lines(path: Path, text: str, spellings: Columns, required: Sequence[str]) -> Iterator[Line]:
    """Read CSV or TSV text, with whichever separator gives a header. Quoting is the csv module's.

    Most programs write TSV with no quoting, so one that breaks the rules of quoting is read that way. A stray
    quotation mark and a cell of several lines can look alike, so the user is told of such a cell.
    """
    lines = list(io.StringIO(text, newline=None))
    candidates = (
        (number, mark, next(_csv_reader([line[: csv.field_size_limit()]], delimiter=mark)))
        for number, line in enumerate(lines[: MAX_TITLE_LINES + 1], 1)
        for mark in SEPARATORS
    )
    header_line, separator, headings = _find_header(candidates, spellings, required)
    body = lines[header_line:]
    try:
        rows, ambiguous = _parse_quoted(body, header_line, separator)
    except UnreadableTable:
        if separator != "\t":
            raise
        rows, ambiguous = list(enumerate((line.split("\t") for line in body), header_line + 1)), []
    rows = [(number, [cell.strip() for cell in cells]) for number, cells in rows]
    for number, cells in rows:
        if any(cells[len(headings) :]):
            raise UnreadableTable(
                f"line {number} has {len(cells)} cells and the header has {len(headings)}; "
                f"put quotation marks around text that holds {separator!r}"
            )
    yield from _key_by_heading("line", headings, rows)
    # Said last, so that a look at the first row is silent.
    if ambiguous:
        say(
            f"{path}: a quotation runs over lines that could be rows, so these lines are read as one row: "
            f"{list_some(ambiguous)}. If they are several, check their quotation marks. {_QUOTING}"
        )


def _parse_quoted(lines: list[str], above: int, separator: str) -> tuple[_NumberedRows, list[str]]:
    """Parse lines by standard CSV quoting, and list the rows of several lines that could each be a row."""
    reader = _csv_reader(lines, delimiter=separator, strict=True)
    rows, ambiguous, done = [], [], 0
    try:
        for cells in reader:
            could_be_row = [line.count(separator) + 1 >= len(cells) for line in lines[done : reader.line_num]]
            if could_be_row[0] and any(could_be_row[1:]):
                ambiguous.append(f"{above + done + 1} to {above + reader.line_num}")
            rows.append((above + done + 1, cells))
            done = reader.line_num
    except csv.Error as error:
        first = above + done + 1
        raise UnreadableTable(f"line {first}: {error}; check its quotation marks. {_QUOTING}") from None
    return rows, ambiguous


def markdown_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Format headings and rows as a Markdown table. A cell with a user's words needs `markdown_text`."""
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def markdown_text(words: str) -> str:
    """Escape a user's words for Markdown, on one line."""
    return re.sub(r"[\\`*<>\[\]|&$~]|^#|\b_|_\b", r"\\\g<0>", " ".join(words.split()))
