import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def checkout(tmp_path):
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    for name in ("run.sh", "pyproject.toml", "requirements.txt"):
        shutil.copy(ROOT / name, tmp_path)


@pytest.mark.parametrize(
    ("disguise", "message"),
    [
        ("platform.system, platform.machine = lambda: 'Darwin', lambda: 'x86_64'", "an Intel Mac"),
        ("sys.version_info = (3, 9, 0)", "needs Python 3.10 to 3.14"),
    ],
)
def test_a_computer_that_cannot_run_it_is_told_before_anything_is_installed(tmp_path, disguise, message):
    (tmp_path / "sitecustomize.py").write_text(f"import platform, sys\n{disguise}")
    variables = {"PYTHON": sys.executable, "PYTHONPATH": str(tmp_path), "PIP_NO_INDEX": "1"}
    done = subprocess.run([tmp_path / "run.sh"], env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 1 and message in done.stderr
    assert not (tmp_path / ".venv").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux's torch brings CUDA")
@pytest.mark.parametrize(("has_card", "index_answers"), [(False, True), (False, False), (True, True)])
def test_torchs_cpu_build_is_tried_first_where_there_is_no_nvidia_card(tmp_path, has_card, index_answers):
    programs = tmp_path / ".venv/bin"
    programs.mkdir(parents=True)
    for name, script in {
        "nvidia-smi": f"exit {int(not has_card)}",
        "pip": f'echo "$*" >>calls; [[ $* != *--index-url* ]] || exit {int(not index_answers)}',
        "meme-models": 'echo "$*"',
    }.items():
        (programs / name).write_text(f"#!/usr/bin/env bash\n{script}")
        (programs / name).chmod(0o755)
    variables = {"PYTHON": sys.executable, "PATH": f"{programs}:{os.environ['PATH']}"}
    done = subprocess.run([tmp_path / "run.sh"], env=os.environ | variables, capture_output=True, text=True)
    *first, last = (tmp_path / "calls").read_text().splitlines()
    assert ["whl/cpu torch>=" in call and " torchvision>=" in call for call in first] == [True] * (
        not has_card
    )
    assert last.endswith("--editable .") and done.stdout == "serve\n"
    assert ("4 GB larger" in done.stderr) == (not index_answers)
