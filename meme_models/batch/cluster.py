"""Score archives on a Ray cluster.

One task on this machine reads the files, and workers anywhere score them. Memes and the model's trained part
travel through Ray, so the cluster needs no shared disk.
"""

import logging
import os
import pickle
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import pyarrow as pa

from meme_models.batch.work import Request, Work
from meme_models.common.errors import MemeModelsError
from meme_models.runtime.processes import GPU_WORKER_BYTES, WORKER_BYTES, become_one_of_many
from meme_models.runtime.threads import batches
from meme_models.scoring.rows import Row
from meme_models.sources.files import Content, NamedBytes, UnreadableFile, read_bytes

_TASK_SIZE, _GPU_TASK_SIZE = 16, 32
_MAX_WORKERS_PER_GPU = 16
_LOCAL_QUEUE_BYTES = 256 * 2**20
_LOCAL_CLUSTER = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Despite its name, this keeps a cluster on loopback on Linux too.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}


def rows_on_ray(work: Work) -> Iterator[Row]:
    """Score the memes on Ray, and yield their rows in input order. A dead worker's memes go to another."""
    # Ray reports a dead worker on stdout, which is for rows.
    with redirect_stdout(sys.stderr), connected() as ray:
        from meme_models.models.classifiers import load_classifier

        context = ray.data.DataContext.get_current()
        context.execution_options.preserve_order = True
        context.enable_progress_bars = context.print_on_execution_start = False
        # Hand on each batch as it is made, where Ray would gather 128 MB first.
        context.target_max_block_size = 1
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        # It counts the one task that reads, not the batches that this yields.
        warnings.filterwarnings("ignore", "The minimum number of concurrent actors")
        here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
        workers, gpus = plan_workers([node["Resources"] for node in ray.nodes() if node["Alive"]])
        scored = (
            ray.data.from_arrow(_pickle_batch([]))
            .map_batches(
                _read_batches,
                fn_args=(work, Path.cwd(), _GPU_TASK_SIZE if gpus else _TASK_SIZE),
                num_cpus=0,
                label_selector=here,
            )
            .map_batches(
                ScoreMemes,
                fn_constructor_args=(load_classifier(work.model), work.request),
                batch_format="pyarrow",
                compute=ray.data.ActorPoolStrategy(size=workers),
                num_cpus=1,
                num_gpus=gpus,
            )
        )
        try:
            for block in scored.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
                yield from _unpickle_batches(block)
        except ray.exceptions.RayError as error:
            cause = str(error).strip().splitlines()[-1]
            raise MemeModelsError(f"The Ray cluster could not go on: {cause}") from error


@contextmanager
def connected() -> Iterator[Any]:
    """Connect Ray to the cluster at `RAY_ADDRESS`, or else to a new one on loopback, for the block."""
    address = os.environ.get("RAY_ADDRESS") or "local"
    if address == "local":
        os.environ.update(_LOCAL_CLUSTER)  # Ray reads these as it is imported.
    # Ray's core would print an error about Ray Data's own way of starting workers, which does no harm.
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")
    try:
        import ray.data
    except ImportError as error:
        raise MemeModelsError('--engine ray needs Ray. Get it with: pip install "ray[data]"') from error
    quiet = {"logging_level": logging.ERROR, "log_to_driver": False}
    try:
        if address == "local":
            # With the dashboard and usage statistics off, that server only asks cloud metadata
            # addresses where it is running, and Ray has no option to leave it out. So Ray's minor
            # version is pinned, and a test fails if any other host is asked.
            with patch("ray._private.node.Node.start_api_server"):
                ray.init(address, include_dashboard=False, object_store_memory=_LOCAL_QUEUE_BYTES, **quiet)
        else:
            ray.init(address, **quiet)
    except (ConnectionError, ValueError) as error:
        raise MemeModelsError(f"Could not reach the Ray cluster at {address}: {error}") from error
    try:
        yield ray
    finally:
        ray.shutdown()


def plan_workers(nodes: list[dict[str, float]]) -> tuple[int, float]:
    """Choose the number of workers, which have a core each, and the share of a GPU that each one takes."""

    def fitting(node: dict[str, float], worker_bytes: int) -> int:
        return int(min(node.get("CPU", 0), node.get("memory", 0) // worker_bytes))

    if with_gpus := [node for node in nodes if node.get("GPU")]:
        per_gpu = min(fitting(node, GPU_WORKER_BYTES) // int(node["GPU"]) for node in with_gpus)
        per_gpu = max(1, min(per_gpu, _MAX_WORKERS_PER_GPU))
        # Ray counts in ten-thousandths, and rounding up would leave a worker out.
        return per_gpu * sum(int(node["GPU"]) for node in with_gpus), 10_000 // per_gpu / 10_000
    return max(1, sum(fitting(node, WORKER_BYTES) for node in nodes)), 0


def _read_batches(_start: object, work: Work, folder: Path, size: int) -> Iterator[pa.Table]:
    """Read the memes that are left to score, as the Ray task that feeds batches to the workers."""
    os.chdir(folder)
    yield from map(_pickle_batch, batches(map(_load_into_memory, work.contents()), size))


def _load_into_memory(content: Content) -> Content:
    """Replace a file's path with its bytes, or with its error, so that another machine can score it."""
    try:
        return NamedBytes(content, read_bytes(content)) if isinstance(content, str) else content
    except UnreadableFile as error:
        return error


class ScoreMemes:
    """A Ray worker, which loads the model once and turns batches of memes into rows."""

    def __init__(self, model: Any, request: Request) -> None:
        become_one_of_many()
        from meme_models.scoring.scorer import Scorer

        scorer = Scorer(model, request.ocr, request.threshold)
        self._score = partial(scorer.score_many, text=request.text, post=request.post)

    def __call__(self, block: pa.Table) -> pa.Table:
        """Score the pickled batches of memes in an Arrow table, and return their rows likewise."""
        return _pickle_batch(list(self._score(_unpickle_batches(block))))


def _pickle_batch(batch: list[Any]) -> pa.Table:
    """Pickle a batch into one Arrow cell, so Ray cannot regroup it and a name need not be valid UTF-8."""
    return pa.table({"batch": [pickle.dumps(batch)]})


def _unpickle_batches(block: pa.Table) -> list[Any]:
    """Unpickle the batches in an Arrow table into one list."""
    return [item for batch in block["batch"].to_pylist() for item in pickle.loads(batch)]
