"""Tell memes from system files and other files, by name and by their first bytes."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath

SIGNATURE_BYTES = 16

_SYSTEM_FILE = re.compile(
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
    """A family of file formats. `suffixes` are separated by spaces; `signature` matches the first bytes."""

    suffixes: str
    signature: bytes

    def names(self, name: str) -> bool:
        """Return whether a file name ends in one of this kind's suffixes."""
        return PurePosixPath(name).suffix.lower() in self.suffixes.split()

    def matches_signature(self, start: bytes) -> bool:
        """Return whether a file's first bytes match this kind's signature."""
        return bool(re.match(self.signature, start, re.DOTALL))


PICTURE = Kind(
    ".jpg .jpeg .jpe .jfif .png .apng .webp .gif .avif .heic .heif .hif .bmp .tif .tiff",
    rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|BM.{4}\0{4}|.{8}(WEBP|avi[fs]|he[iv][cxms]|m[is]f1)|" + _TIFF,
)
WEBM = Kind(".webm .mkv", rb"\x1aE\xdf\xa3")
_CLIP = Kind(
    f".mp4 .m4v .mov .qt .3gp .3g2 .gifv {WEBM.suffixes}",
    rb".{4}ftyp(?!M4[ABP] |crx )|[\0-\7].{3}(moov|mdat|wide|free)|" + WEBM.signature,
)
_OTHER_VIDEO = Kind(".avi .wmv .flv .mpg .mpeg .ogv .mts .m2ts .m3u8", rb"RIFF.{4}AVI |FLV\x01|\0\0\x01\xba")
_RAW = Kind(
    ".raw .dng .cr2 .cr3 .crw .nef .nrw .arw .orf .rw2 .raf .pef .srw",
    rb"II\*\0.{4}CR\x02|.{4}ftypcrx |FUJIFILMCCD-RAW",
)
_UNSUPPORTED_FORMATS = {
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
    _OTHER_VIDEO: "a video format that is not read; save it as an MP4 or WebM",
    # By its name alone, since a real clip is known by its first bytes.
    _CLIP: "not a clip, or a damaged one (MP4, WebM and MOV are read)",
    **{kind: f"{name} files are not read; {_ADVICE}" for name, kind in _UNSUPPORTED_FORMATS.items()},
    _RARE: f"a picture format that is not read; {_ADVICE}",
}


def is_system_file(name: str) -> bool:
    """Return whether a bare file name is clutter from an operating system or git, such as `.DS_Store`."""
    return bool(_SYSTEM_FILE.fullmatch(name))


def is_clip(content: bytes) -> bool:
    """Return whether a file starts as an MP4, MOV or WebM does. AVIF and HEIC start much the same."""
    start = content[:SIGNATURE_BYTES]
    return _CLIP.matches_signature(start) and not PICTURE.matches_signature(start)


def looks_like_meme(name: str, start: bytes = b"") -> bool:
    """Return whether a file is a picture or video by name or first bytes, even of an unsupported format."""
    is_read = PICTURE.names(name) or PICTURE.matches_signature(start) or is_clip(start)
    return is_read or why_not_read(name, start) is not None


def why_not_read(name: str, start: bytes) -> str | None:
    """Return the error message for a format that is not read, or None. Content outranks the name."""
    # Most raw files are TIFFs whose first page is a thumbnail, too small to show the words.
    if _RAW.matches_signature(start) or (_RAW.names(name) and re.match(_TIFF, start)):
        return _CAUSES[_RAW]
    if PICTURE.matches_signature(start) or is_clip(start):
        return None
    by_name = next((cause for kind, cause in _CAUSES.items() if kind.names(name)), None)
    return next((cause for kind, cause in _CAUSES.items() if kind.matches_signature(start)), by_name)
