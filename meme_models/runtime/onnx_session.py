"""A network on ONNX Runtime, which is used on the CPU alone."""

from pathlib import Path

import numpy as np
import onnxruntime


class OnnxSession:
    """Runs a network, given as a file or as its bytes, on the caller's core."""

    def __init__(self, network: Path | bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        # Memes are worked on side by side, a core each, which is faster than sharing cores within one.
        options.intra_op_num_threads = 1
        # Both keep memory for each new input size, and nearly every meme and line is a new size.
        options.enable_cpu_mem_arena = options.enable_mem_pattern = False
        # Its own fallback prints to stdout, which is for rows.
        self._session = onnxruntime.InferenceSession(
            network, options, providers=["CPUExecutionProvider"], enable_fallback=False
        )

    def __call__(self, **inputs: np.ndarray) -> np.ndarray:
        return self._session.run(None, inputs)[0]


def int8_weights(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Round a linear layer's weights, which have a row for each output. Give them transposed, and the steps.

    AVX2 adds neighbouring products in 16 bits, so it is each pair of weights that must fit in 127.
    """
    first, second = weights[:, ::2], weights[:, 1::2]
    largest = np.maximum(abs(first + second).max(axis=1), abs(weights).max(axis=1))
    steps = np.maximum(largest, 1e-12) / 127
    return np.ascontiguousarray(np.rint(weights / steps[:, None]).astype(np.int8).T), steps
