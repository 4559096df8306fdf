"""Score archives from start to end."""

import gc
import hashlib
import sys
from collections import Counter
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing, nullcontext
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from meme_models.batch.formats import LINE_FORMATS
from meme_models.batch.output import RowWriter, file_output
from meme_models.batch.resume import RunRecord, fingerprint
from meme_models.batch.work import Request, Work
from meme_models.common.errors import UsageError
from meme_models.common.settings import OPINION
from meme_models.common.terminal import progress, say
from meme_models.models.config import read_config
from meme_models.models.registry import model_folder
from meme_models.models.untrained import config_for
from meme_models.policies import Policy
from meme_models.policies.files import policy_text
from meme_models.scoring.opinion.second_opinion import SecondOpinion, policy_to_follow
from meme_models.scoring.options import check_caption, check_post, check_threshold
from meme_models.scoring.rows import Row
from meme_models.sources.archives import open_archive
from meme_models.sources.files import Archive, entries_of

if TYPE_CHECKING:
    from meme_models.scoring.known_memes import Memory

# A resumed run must have the same of these.
_OPTIONS_TO_REPEAT = ("format", "ocr", "text", "post", "known", "threshold", "subset", "split")


def score_archives(request: Request, memory: "Memory | None" = None) -> Counter[str]:
    """Score every meme of the request's paths, and write the rows to its output.

    Return how many rows got each verdict, how many `failed`, and how many were `scored earlier`.
    """
    second = SecondOpinion.named(request.second_opinion)
    _check_request(request, second)
    folder, policy = model_folder(request.model), policy_to_follow(request.policy, second)
    archives = [open_archive(path, request.subset, request.split) for path in request.paths]
    counts = [archive.count() for archive in archives]
    total = None if None in counts else sum(filter(None, counts))
    if total == 0:
        raise UsageError(f"Found no pictures in {', '.join(request.paths)}.")

    tally: Counter[str] = Counter()
    with ExitStack() as stack:
        output = _open_output(stack, request, archives, folder, policy, second)
        if second:
            stack.callback(lambda: say(second.summary()))
        if earlier := output.earlier:
            say(f"Resuming after row {earlier.count:,}.")
            tally.update({"scored earlier": earlier.count - earlier.failed, "failed": earlier.failed})
            total = total and max(total - earlier.count, 0)
        shares_terminal = request.output is None and sys.stdout.isatty()
        work = Work(request, archives, earlier, folder, policy)
        rows = stack.enter_context(closing(_score_remaining(work, memory, second)))
        # The bar starts after the first row, or loading would count towards the time left.
        for row in progress(chain(list(islice(rows, 1)), rows), "Scoring", total):
            with tqdm.external_write_mode() if shares_terminal else nullcontext():
                output.write(row)
            tally[row["verdict"] or "failed"] += 1
    return +tally


def _check_request(request: Request, second: SecondOpinion | None) -> None:
    """Refuse invalid or clashing options, before a model loads."""
    check_caption(request.text)
    check_post(request.post)
    check_threshold(request.threshold)
    if request.known and request.engine == "ray":
        raise UsageError("--known needs the pool, which only this machine has. Leave out --engine ray.")
    if second and request.engine == "ray":
        raise UsageError("A second opinion is asked from this machine alone. Leave out --engine ray.")
    if request.output and request.output.is_dir():
        raise UsageError(f"{request.output} is a folder. Give --output a file's name.")
    if not _is_regular_file(request.output) and (request.resume or request.format == "parquet"):
        raise UsageError(f"{'--resume' if request.resume else 'Parquet'} needs --output FILE.")
    if request.resume and request.format == "table":
        raise UsageError("A table cannot be resumed. Use --format jsonl, csv or parquet.")


def _is_regular_file(output: Path | None) -> bool:
    """Return whether the output is a regular or a new file, and not stdout, a pipe or a device."""
    if output is None or output.parent in (Path("/dev"), Path("/dev/fd")):
        return False
    return output.is_file() or not output.exists()


def _open_output(
    stack: ExitStack,
    request: Request,
    archives: Sequence[Archive],
    folder: Path,
    policy: Policy | None,
    second: SecondOpinion | None,
) -> RowWriter:
    """Open the writer for the request's rows: stdout, a device, or a file that can be resumed."""
    config, output = config_for(read_config(folder), policy), request.output
    if output is None or not _is_regular_file(output):
        stream = stack.enter_context(output.open("ab")) if output else sys.stdout.buffer
        return RowWriter(stream, LINE_FORMATS[request.format](config.policy))
    options = {f"--{name}": getattr(request, name) for name in _OPTIONS_TO_REPEAT}
    options["--second-opinion"] = second and second.settings.model
    options[f"{OPINION}_CLEARS"] = "yes" if second and second.settings.clears else None
    options["--policy"] = (
        policy and f"{policy.name} ({hashlib.sha256(policy_text(policy).encode()).hexdigest()[:8]})"
    )
    record = RunRecord([archive.address for archive in archives], options, fingerprint(folder))
    entries = entries_of(archives)
    return stack.enter_context(
        file_output(output, request.format, record, config.name, request.resume, entries, config.policy)
    )


def _score_remaining(
    work: Work, memory: "Memory | None", second: SecondOpinion | None
) -> Generator[Row, None, None]:
    """Yield the rows of the memes that are left, scored here or on Ray. With none left, load no model."""
    if work.earlier and next(work.entries(), None) is None:
        return
    if work.request.engine == "ray":
        from meme_models.batch.cluster import rows_on_ray

        yield from rows_on_ray(work)
        return
    # Loading makes a million objects that live to the end. Searching them for garbage takes 0.5 s.
    gc.disable()
    try:
        from meme_models.models.classifiers import load_classifier
        from meme_models.scoring.scorer import Scorer

        scorer = Scorer(
            load_classifier(work.model, work.policy), work.request.ocr, work.request.threshold, memory, second
        )
        gc.freeze()
    finally:
        gc.enable()
    yield from scorer.score_many(work.contents(), work.request.text, post=work.request.post)
