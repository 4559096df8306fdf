"""Tell a meme from litter and from other files, by name and by the first bytes."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath

SIGNATURE_BYTES = 16

_LITTER = re.compile(
    r"""\._.* | \.ds_store | __macosx | \.localized | icon\r | \.appledouble | \.spotlight-v100
    | \.fseventsd | \.temporaryitems | \.trash(es|-\d+)?
    | (eh)?thumbs(_vista)?\.db(:encryptable)? | desktop\.ini | .*:zone\.identifier | \$recycle\.bin
    | system\ volume\ information
    | \.directory | \.thumbnails | \.nomedia | @eadir | lost\+found
    | \.git(keep|ignore|attributes)? | \.cache | \.ipynb_checkpoints""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)
_TIFF = rb"II\*\0|MM\0\*"


@dataclass(frozen=True)
class Kind:
    """`suffixes` are separated by spaces, and `signature` is a pattern for a file's first bytes."""

    suffixes: str
    signature: bytes

    def names(self, name: str) -> bool:
        return PurePosixPath(name).suffix.lower() in self.suffixes.split()

    def starts(self, start: bytes) -> bool:
        return bool(re.match(self.signature, start, re.DOTALL))


PICTURE = Kind(
    ".jpg .jpeg .jpe .jfif .png .apng .webp .gif .avif .heic .heif .hif .bmp .tif .tiff",
    rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|BM.{4}\0{4}|.{8}(WEBP|avi[fs]|he[iv][cxms]|m[is]f1)|" + _TIFF,
)
VIDEO = Kind(
    ".mp4 .m4v .mov .qt .webm .mkv .avi .wmv .flv .mpg .mpeg .3gp .3g2 .ogv .mts .m2ts .gifv .m3u8",
    rb".{4}ftyp(?!M4[ABP] |crx )|\x1aE\xdf\xa3|RIFF.{4}AVI |FLV\x01|\0\0\x01\xba",
)
VIDEO_CAUSE = "a video, and videos are not read; save a frame as a picture, or the clip as a GIF"
_RAW = Kind(
    ".raw .dng .cr2 .cr3 .crw .nef .nrw .arw .orf .rw2 .raf .pef .srw",
    rb"II\*\0.{4}CR\x02|.{4}ftypcrx |FUJIFILMCCD-RAW",
)
_UNREAD_FORMATS = {
    "camera raw": _RAW,
    "SVG": Kind(".svg .svgz", rb"<svg[\s>]"),
    "PDF": Kind(".pdf", rb"%PDF-"),
    "JPEG XL": Kind(".jxl", rb"\xff\x0a|\0\0\0\x0cJXL "),
    "JPEG 2000": Kind(".jp2 .j2k .jpf .jpx", rb"\xffO\xffQ|\0\0\0\x0cjP  "),
    "Photoshop": Kind(".psd .psb", rb"8BPS\0"),
}
_RARE = Kind(
    ".ai .eps .xcf .kra .ico .icns .tga .pcx .ppm .pgm .pbm .pnm .qoi .dds .exr .jxr .wmf .emf .tgs",
    rb"gimp xcf |qoif",
)
_ADVICE = "save it as a PNG or JPEG"
_CAUSES = {
    VIDEO: VIDEO_CAUSE,
    **{kind: f"{name} files are not read; {_ADVICE}" for name, kind in _UNREAD_FORMATS.items()},
    _RARE: f"a picture format that is not read; {_ADVICE}",
}


def is_system_file(name: str) -> bool:
    """What operating systems and version control leave beside the real files. `name` has no folder."""
    return bool(_LITTER.fullmatch(name))


def looks_like_meme(name: str, start: bytes = b"") -> bool:
    """Whether a person would expect a verdict on this file, even if it is of a kind that is not read."""
    return PICTURE.names(name) or PICTURE.starts(start) or why_not_read(name, start) is not None


def why_not_read(name: str, start: bytes) -> str | None:
    """The cause, for a video or a picture format that is not decoded. Content outranks the name."""
    # Most raw files are TIFFs whose first page is a thumbnail, too small to show the words.
    if _RAW.starts(start) or (_RAW.names(name) and re.match(_TIFF, start)):
        return _CAUSES[_RAW]
    if PICTURE.starts(start):
        return None
    kinds = [kind for kind in _CAUSES if kind.starts(start)] or [kind for kind in _CAUSES if kind.names(name)]
    return _CAUSES[kinds[0]] if kinds else None
