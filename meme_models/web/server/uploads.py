"""Receive uploads into memory, and keep them only until they are scored. None reaches Gradio's disk cache."""

import asyncio
import secrets
from collections.abc import Collection
from pathlib import Path, PureWindowsPath

from python_multipart.exceptions import FormParserError
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from meme_models.common.refusals import Busy, Refused, TooLarge
from meme_models.sources.files import MAX_BYTES, MAX_CLIP_BYTES, NamedBytes, why_too_large
from meme_models.web.server.http import stream_body

MAX_FIELD_BYTES = 256 * 1024
UPLOAD_SECONDS = 120
HELD_SECONDS = 60
_MAX_BODY = MAX_CLIP_BYTES + MAX_FIELD_BYTES
_MAX_NAME = 255
_MAX_FIELDS = 8
_MAX_HELD = 4 * MAX_CLIP_BYTES
_MAX_HELD_EACH = MAX_CLIP_BYTES
NOT_AN_UPLOAD = (
    "Upload the picture itself, with `handle_file` and a file's path. Addresses are never fetched, "
    f"and an upload is good for one call within {HELD_SECONDS} seconds."
)


async def receive_upload(request: Request) -> tuple[NamedBytes, str]:
    """Read an upload from the page or `gradio_client`: one file, and its `options` as a JSON string."""
    file, fields = await receive_form(request, "files", ["options"])
    return file, fields.get("options", "{}")


async def receive_form(
    request: Request, file_field: str, fields: Collection[str]
) -> tuple[NamedBytes, dict[str, str]]:
    """Read a multipart form, within the size and time limits, as its one file and its text fields.

    A field that is not in `fields` is refused and not ignored, since a misspelt one may hold the post.
    """
    too_large = (
        f"The file is over the limit of {MAX_BYTES >> 20} MB, or {MAX_CLIP_BYTES >> 20} MB for a clip."
    )
    if not request.headers.get("content-type", "").startswith("multipart/form-data"):
        raise Refused(f"Send the picture as a file in a form, under the name `{file_field}`.")
    body = stream_body(request, _MAX_BODY, too_large)
    parser = MultiPartParser(
        request.headers, body, max_files=1, max_fields=_MAX_FIELDS, max_part_size=MAX_FIELD_BYTES
    )
    parser.spool_max_size = _MAX_BODY  # A larger file would be written to disk.
    try:
        form = await asyncio.wait_for(parser.parse(), UPLOAD_SECONDS)
    except asyncio.TimeoutError:
        raise Refused(f"The upload took more than {UPLOAD_SECONDS} seconds.") from None
    except (MultiPartException, FormParserError) as error:
        raise Refused(f"The upload was refused. {getattr(error, 'message', error)}") from None
    file = form.get(file_field)
    if not isinstance(file, UploadFile):
        raise Refused(f"No picture was sent. Send it as a file, under the name `{file_field}`.", file_field)
    content = await file.read()
    await form.close()
    if why_too_large(len(content), content):
        raise TooLarge(too_large)
    given = [(field, str(value)) for field, value in form.multi_items() if value is not file]
    if len({field for field, _ in given if field in fields}) < len(given):
        raise Refused(f"Beside the file, the form takes only {', '.join(fields)}, each at most once.")
    name = PureWindowsPath(file.filename or "").name[-_MAX_NAME:] or "picture"
    return NamedBytes(name, content), dict(given)


class HeldUploads:
    """Keeps each upload in memory for one call or a minute. Gradio's clients upload first and call second."""

    def __init__(self, folder: str) -> None:
        self._folder = Path(folder).resolve()
        self._held: dict[str, tuple[str | None, NamedBytes]] = {}

    def __contains__(self, path: object) -> bool:
        return isinstance(path, str) and path in self._held

    def hold(self, file: NamedBytes, visitor: str | None) -> str:
        """Keep a file and return a made-up path for it, or raise `Busy` if too many bytes are held.

        Gradio accepts only a path under its own upload folder. Nothing is written there.
        """
        sizes = [(who, len(held.content)) for who, held in (*self._held.values(), (visitor, file))]
        own_size = 0 if visitor is None else sum(size for who, size in sizes if who == visitor)
        if sum(size for _, size in sizes) > _MAX_HELD or own_size > _MAX_HELD_EACH:
            raise Busy
        path = str(self._folder / secrets.token_hex(16))
        self._held[path] = (visitor, file)
        asyncio.get_running_loop().call_later(HELD_SECONDS, self._held.pop, path, None)
        return path

    def take(self, path: object) -> NamedBytes:
        """Remove and return the upload that is held under this path. Any other path is refused."""
        if path not in self:
            raise Refused(NOT_AN_UPLOAD)
        return self._held.pop(str(path))[1]
