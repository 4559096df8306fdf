"""A network on ONNX Runtime."""

import os

import numpy as np
import onnxruntime

from meme_models.runtime.gpu import gpu_allowed, say_gpu_failed

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


class OnnxSession:
    """Runs a network. If a GPU fails to load it or to run it, that is said and the CPU takes over."""

    def __init__(self, path: str | os.PathLike[str], may_use_gpu: bool = False) -> None:
        self._on_cpu = _open(path, [_CPU])
        self._on_gpu = None
        self.metadata: dict[str, str] = self._on_cpu.get_modelmeta().custom_metadata_map
        if may_use_gpu and gpu_allowed() and _CUDA in onnxruntime.get_available_providers():
            try:
                # By default every new input size would be benchmarked first.
                self._on_gpu = _open(path, [(_CUDA, {"cudnn_conv_algo_search": "HEURISTIC"}), _CPU])
            except Exception as error:  # ONNX Runtime's types share no narrower base.
                say_gpu_failed("read words", error)

    def __call__(self, **inputs: np.ndarray) -> np.ndarray:
        if on_gpu := self._on_gpu:
            try:
                return on_gpu.run(None, inputs)[0]
            except Exception as error:
                self._on_gpu = None
                say_gpu_failed("read words", error)
        return self._on_cpu.run(None, inputs)[0]


def _open(
    path: str | os.PathLike[str], providers: list[str | tuple[str, dict[str, str]]]
) -> onnxruntime.InferenceSession:
    """Open an ONNX Runtime session that keeps to one core."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    # Memes are worked on side by side, a core each, which is faster than sharing cores within one.
    options.intra_op_num_threads = 1
    # Both keep memory for each new input size, and nearly every meme and line is a new size.
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    # Its own fallback catches only some failures, and prints to stdout, which is for rows.
    return onnxruntime.InferenceSession(os.fspath(path), options, providers=providers, enable_fallback=False)
