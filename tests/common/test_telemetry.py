import os
import subprocess
import sys


def test_onnx_runtime_keeps_no_identifier_and_queues_no_report(tmp_path):
    plain = {name: value for name, value in os.environ.items() if name not in ("ORT_DISABLE_TELEMETRY", "CI")}
    folders = dict.fromkeys(("HOME", "TMPDIR", "XDG_CACHE_HOME"), str(tmp_path))
    subprocess.run(
        [sys.executable, "-c", "import meme_models.runtime.onnx_session"], env=plain | folders, check=True
    )
    assert not list(tmp_path.iterdir())
