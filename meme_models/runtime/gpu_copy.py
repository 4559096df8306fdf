"""A network's copy on the GPU, in fp16, which joins the calls that threads make at the same time."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar

from meme_models.runtime.gpu import on_gpu_thread, say_gpu_failed
from meme_models.runtime.threads import batches

if TYPE_CHECKING:
    from torch import Tensor, nn

Item = TypeVar("Item")
Output = TypeVar("Output")

_MAX_BATCH_SIZE = 512


@dataclass(eq=False)
class _Call:
    task: Callable[[Any, Sequence[Any]], Iterable[Any]]
    items: Sequence[Any]
    # None stands for each item that the GPU failed on.
    outputs: list[Any] | None = None


class GpuCopy:
    """Runs tasks on the GPU with what `make` gives, which is moved there. `purpose` is for messages."""

    def __init__(self, purpose: str, make: Callable[[], nn.Module]) -> None:
        self.batch_size, self.has_failed = _MAX_BATCH_SIZE, False
        self._purpose, self._make = purpose, make
        self._network: nn.Module | None = None
        self._calls: list[_Call] = []

    def run(
        self,
        device: str,
        task: Callable[[Any, Sequence[Item]], Iterable[Output]],
        items: Sequence[Item],
        on_cpu: Callable[[list[Item]], Iterable[Output]],
    ) -> list[Output]:
        """Give `task(network, items)`, an output for each item. `on_cpu` does the items that the GPU cannot.

        No call waits for company: those that come while the GPU is busy make its next batch.
        """
        self._calls.append(call := _Call(task, items))
        try:
            outputs = on_gpu_thread(partial(self._run_with_others, device, call))
        finally:
            self._calls.remove(call)
        failed = [item for item, output in zip(items, outputs, strict=True) if output is None]
        redone = iter(on_cpu(failed) if failed else ())
        return [next(redone) if output is None else output for output in outputs]

    def _run_with_others(self, device: str, own: _Call) -> list[Any]:
        """Do a call, and all that wait with the same task. If it is cancelled, they keep their turns."""
        if own.outputs is None:
            calls = [call for call in self._calls.copy() if call.task == own.task and call.outputs is None]
            items = [item for call in calls for item in call.items]
            outputs = iter(self._run_in_batches(device, own.task, items, self.batch_size))
            for call in calls:
                call.outputs = list(islice(outputs, len(call.items)))
        return own.outputs or []

    def _run_in_batches(
        self, device: str, task: Callable[..., Any], items: list[Any], size: int
    ) -> list[Any]:
        """Run batches of this size. One that fails is halved, down to the items that fail alone."""
        outputs: list[Any] = []
        for batch in batches(items, size):
            if (
                not self.has_failed
                and len(batch) <= self.batch_size
                and (done := self._try(device, task, batch))
            ):
                outputs += done
            elif self.has_failed or len(batch) == 1:
                outputs += [None] * len(batch)
            else:
                outputs += self._run_in_batches(device, task, batch, len(batch) // 2)
        return outputs

    def _try(self, device: str, task: Callable[..., Any], batch: list[Any]) -> list[Any] | None:
        """Run one batch, or give None. Any failure but an overflow or a lack of memory ends the GPU's use."""
        try:
            if self._network is None:
                self._network = self._make().half().to(device)
                self._network.register_forward_hook(_raise_on_overflow)
            return list(task(self._network, batch))
        except FloatingPointError:
            pass
        except (RuntimeError, TypeError) as error:  # MPS raises TypeError for a type of number that it lacks.
            # MPS has no type of its own for lack of memory, and cuBLAS has other words.
            is_out_of_memory = any(words in str(error) for words in ("out of memory", "ALLOC_FAILED"))
            if is_out_of_memory and self._network is not None:
                self.batch_size = max(1, len(batch) // 2)
            else:
                self.has_failed = True
                say_gpu_failed(self._purpose, error)
        return None


def _raise_on_overflow(_network: nn.Module, _inputs: object, output: Tensor) -> None:
    """Raise if an output is not finite. fp16 overflows where fp32 does not."""
    if not output.isfinite().all():
        raise FloatingPointError
