"""Keep a test's own processes on loopback."""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def confined_environment():
    """Variables under which Python reaches no other host. Trying to fails the test."""
    with tempfile.TemporaryDirectory() as folder:
        refused = Path(folder, "refused")
        paths = [str(Path(__file__).with_name("loopback_only")), os.environ.get("PYTHONPATH")]
        yield {"PYTHONPATH": os.pathsep.join(filter(None, paths)), "REFUSED_HOSTS": str(refused)}
        assert not refused.exists(), refused.read_text()
