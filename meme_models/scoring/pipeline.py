"""The one way from a file to a verdict: decode, read (detect, recognise, lay out), classify, decide.

Each stage takes a batch and returns one, and a lone meme is a batch of one. Readings and features go through
the active cache of `runtime/cache.py`, if there is one.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

from PIL import Image
from pydantic import TypeAdapter

from meme_models.common.settings import settings
from meme_models.models.contract import Classifier, PassageInput
from meme_models.policies import Policy
from meme_models.reading.media.decode import decode
from meme_models.reading.media.inputs import Source, name_of
from meme_models.reading.media.picture import Picture
from meme_models.reading.meme import Meme
from meme_models.reading.reader import read_pictures
from meme_models.reading.words import Reading
from meme_models.runtime.cache import get_or_compute, has_cache
from meme_models.runtime.processes import CRASH_CAUSE
from meme_models.runtime.threads import available_cores, parallel_map
from meme_models.scoring.edits import apply_edits
from meme_models.scoring.judging import Result, judge
from meme_models.scoring.known_memes import KnownMatch, Memory, with_decision
from meme_models.scoring.options import ScoreOptions
from meme_models.scoring.posts import as_caption, text_as_meme, with_context_text
from meme_models.scoring.speech import judge_with_speech
from meme_models.sources.files import UnreadableFile

Item = TypeVar("Item")
Output = TypeVar("Output")

_READING = TypeAdapter(Reading)


@dataclass(frozen=True)
class ScoreRequest:
    """One meme to score. Its `reading`, and the result for its `post`, may be given if they are known."""

    source: Source | UnreadableFile
    options: ScoreOptions = field(default_factory=ScoreOptions)
    reading: Reading | None = None
    post: Result | None = None

    def __getstate__(self) -> dict[str, Any]:
        if isinstance(self.source, Image.Image):
            raise TypeError("A pickled image would lose its later frames.")
        return self.__dict__

    def crashed(self) -> UnreadableFile:
        """Give the failure of a request that killed its worker process."""
        source = self.source
        return source if isinstance(source, UnreadableFile) else UnreadableFile(name_of(source), CRASH_CAUSE)


class _Decoded(NamedTuple):
    request: ScoreRequest
    picture: Picture
    name: str | None


@dataclass(frozen=True)
class ReadMeme:
    """A request that has been decoded and read."""

    request: ScoreRequest
    picture: Picture
    meme: Meme


def run(
    classifier: Classifier, requests: Sequence[ScoreRequest], ocr: str, memory: Memory | None = None
) -> list[Result | UnreadableFile]:
    """Take a batch through every stage. A file that cannot be decoded gets its error in place of a result."""
    memes = read_batch(requests, ocr, classifier.prefetch)
    return skip_failures(partial(_judge_in_context, classifier, memory), memes)


def read_batch(
    requests: Sequence[ScoreRequest], ocr: str, prefetch: Callable[[PassageInput], None] | None = None
) -> list[ReadMeme | UnreadableFile]:
    """Decode and read a batch. While a lone meme is read, an idle core gives its picture to `prefetch`."""

    def read(decoded: list[_Decoded]) -> list[ReadMeme]:
        unread = [one.picture for one in decoded if not one.request.reading]
        steps: list[Callable[[], Any]] = [
            partial(cached_readings, [picture.digest for picture in unread], unread.__getitem__, ocr)
        ]
        is_lone = len(requests) == len(unread) == 1 and not requests[0].options.edits_the_meme
        if prefetch and is_lone and has_cache() and available_cores() > 1:
            steps.append(partial(prefetch, PassageInput("", unread[0].image)))
        readings = iter(parallel_map(lambda step: step(), steps)[0])
        return [
            ReadMeme(request, picture, Meme.of(picture, request.reading or next(readings), name))
            for request, picture, name in decoded
        ]

    return skip_failures(read, parallel_map(_decode, requests))


def cached_readings(
    digests: Sequence[str], picture_at: Callable[[int], Picture], ocr: str, **batching: Any
) -> list[Reading]:
    """Read the pictures of these digests, but for those in the active cache. `batching` is for the cache."""

    def compute(indices: list[int]) -> list[bytes]:
        return list(map(_READING.dump_json, read_pictures(parallel_map(picture_at, indices), ocr)))

    keys = [f"reading {ocr} {settings().full_precision} {digest}" for digest in digests]
    return list(map(_READING.validate_json, get_or_compute(keys, compute, **batching)))


def skip_failures(
    stage: Callable[[list[Item]], Sequence[Output]], items: Sequence[Item | UnreadableFile]
) -> list[Output | UnreadableFile]:
    """Run a stage on the items that have not failed, and keep each failure in its place."""
    outputs = iter(stage([item for item in items if not isinstance(item, UnreadableFile)]))
    return [item if isinstance(item, UnreadableFile) else next(outputs) for item in items]


def or_raise(item: Item | UnreadableFile) -> Item:
    """Give a stage's output for one meme, or raise the failure that stands in its place."""
    if isinstance(item, UnreadableFile):
        raise item
    return item


def _decode(request: ScoreRequest) -> _Decoded | UnreadableFile:
    try:
        source = or_raise(request.source)
        return _Decoded(request, decode(source), name_of(source))
    except UnreadableFile as error:
        return error


def _judge_in_context(classifier: Classifier, memory: Memory | None, memes: list[ReadMeme]) -> list[Result]:
    """Judge each meme while `memory` is searched for it, and then apply any ruling and post."""
    edited = parallel_map(lambda one: apply_edits(one.meme, one.request.options, classifier.lettering), memes)

    policy = classifier.config.policy

    def recall(one: ReadMeme, as_edited: Meme) -> KnownMatch | None:
        caption = as_edited.caption if one.request.options.edits_the_meme else None
        return memory.recall(one.picture, one.meme.reading, caption, policy) if memory else None

    work: list[Callable[[], Any]] = [partial(judge_with_speech, classifier, edited)]
    work += (partial(recall, *pair) for pair in zip(memes, edited, strict=True) if memory)
    results, *matches = parallel_map(lambda step: step(), work)
    matches = matches or [None] * len(memes)

    contexts = [_context_memes(classifier, *each) for each in zip(memes, edited, matches, strict=True)]
    judged = iter(judge(classifier, [meme for context in contexts for meme in context.values()]))
    return [
        _with_context(
            replace(result, meme=one.meme, post=one.request.options.post),
            match,
            {"post": one.request.post if one.request.options.post else None}
            | {role: next(judged) for role in context},
            policy,
        )
        for one, result, match, context in zip(memes, results, matches, contexts, strict=True)
    ]


def _context_memes(
    classifier: Classifier, one: ReadMeme, edited: Meme, match: KnownMatch | None
) -> dict[str, Meme]:
    """Make a meme of each text that must be judged with this one: its post, and a known copy's watermark."""
    post, memes = one.request.options.post, {}
    if post and not one.request.post:
        memes["post"] = text_as_meme(post)
    if post and not edited.reading.words and classifier.lettering == "redrawn":
        memes["post as caption"] = apply_edits(
            one.meme, ScoreOptions.of(as_caption(post)), classifier.lettering
        )
    if match and match.watermark:
        memes["watermark"] = text_as_meme(match.watermark)
    return memes


def _with_context(
    result: Result, match: KnownMatch | None, context: dict[str, Result | None], policy: Policy
) -> Result:
    """Apply any ruling on a known copy, and then the post, to the result of the picture and caption."""
    row, is_positive, source = result.row, result.is_positive, result.verdict_from
    if match:
        watermark = context.get("watermark")
        row = with_decision(row, match, watermark.row if watermark else None, policy)
        if row["known"]:
            is_positive = row["verdict"] == policy.positive
        if row["verdict"] != result.row["verdict"]:
            source = "ruling" if row["known"] else "takedown"
    before_the_post, is_known, post_findings = row["verdict"], row != result.row, [*result.post_findings]
    for role, where in (
        ("post", "In the post"),
        ("post as caption", "With the post as the picture's caption"),
    ):
        if post := context.get(role):
            row = with_context_text(row, post.row, where, policy)
            is_positive |= post.is_positive
            post_findings.append(post.findings)
    if row["verdict"] != before_the_post:
        source = "post"
    return replace(
        result,
        row=row,
        is_positive=is_positive,
        verdict_from=source,
        is_known=is_known,
        stopped_by_post=before_the_post == policy.negative != row["verdict"],
        post_findings=tuple(post_findings),
    )
