import os
import subprocess
import sys

from tests.support.hub import Hub

SCRIPT = """
import sys
from huggingface_hub.utils import disable_progress_bars
from meme_models.models.config import EncoderSpec
from meme_models.models.encoders.download import transformers_folder

disable_progress_bars()  # As silencing transformers does.
transformers_folder(EncoderSpec(kind="bert", name="owner/encoder", revision=sys.argv[1]))
"""


def test_the_first_download_shows_its_progress_and_a_later_start_shows_none(tmp_path):
    with Hub() as hub:
        repo = hub.create("owner/encoder", "model", private=False, files={"model.safetensors": bytes(5000)})
        # With this position the Hub's client draws its bars as on a terminal.
        variables = os.environ | hub.environment() | {"HF_HUB_CACHE": str(tmp_path), "TQDM_POSITION": "-1"}
        command = [sys.executable, "-c", SCRIPT, repo.sha]
        first, second = (subprocess.run(command, env=variables, capture_output=True) for _ in range(2))
    assert first.returncode == second.returncode == 0, first.stderr
    assert b"Downloading" in first.stderr and b"Download" not in second.stderr
