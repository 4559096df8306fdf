"""A pytest plugin that picks the tests of `--quick`, and spreads test files over worker processes."""

import gc
import inspect
import os
import re
import subprocess
import sys
from functools import cache

import psutil
import pytest
from joblib import cpu_count

# A test is slow if it, one of its fixtures or one of their helpers starts a process or loads a real model.
_SLOW_CODE = re.compile(
    r"""\b(subprocess|multiprocessing)\.\w+\( | (sync_playwright|confined_environment|NotebookClient)\(
    | \bmeme_models\.(load|explain|train|evaluate)\( | \bload_model\(
    | \[\s*"(bench|calibrate|evaluate|explain|study)", | \bmain\(\s*\[\s*"train" """,
    re.VERBOSE,
)
# These start first, so that no worker is left alone with one. Those that wait alternate with those that work.
_LONGEST_FILES = [
    "tests/labelling/test_page_gestures.py",
    "tests/training/test_commands.py",
    "tests/policies/test_page.py",
    "tests/labelling/test_page_identity.py",
    "tests/study/test_study.py",
    "tests/labelling/test_page.py",
    "tests/deploy/test_running_space.py",
    "tests/web/test_score_gestures.py",
    "tests/speed/test_int8_cache.py",
    "tests/web/test_real_model.py",
    "tests/labelling/test_page_mishaps.py",
    "tests/web/test_whole_page.py",
    "tests/web/test_score_tab.py",
    "tests/labelling/test_page_wipes.py",
]
# A worker keeps every encoder that it has loaded, and may run a server and a browser too.
_WORKER_BYTES = 8 * 2**30
_LOAD_DEFAULT_MODEL = "import meme_models; meme_models.load()"


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="leave out the slow tests")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: left out by --quick, though its code does not show why")
    config.addinivalue_line("markers", "quick: run by --quick, though it starts a process or loads a model")
    # A score would otherwise change in its last digits when a conversion ends.
    os.environ.setdefault("MEME_MODELS_PRECISION", "int8")
    # Idle threads would otherwise spin on the cores that other workers need.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")


@pytest.hookimpl(optionalhook=True, tryfirst=True)
def pytest_xdist_auto_num_workers(config):
    """Two more workers than cores, since browser tests mostly wait. One file needs no workers."""
    paths = {argument.partition("::")[0] for argument in config.args}
    wanted = cpu_count() + (0 if config.getoption("quick") else 2)
    workers = min(wanted, int(psutil.virtual_memory().total / _WORKER_BYTES))
    if all(path.endswith(".py") for path in paths):
        workers = min(workers, len(paths))
    return workers if workers > 1 else 0


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes(config):
    """Download and convert the default model first, or a new machine's tests would time out behind that."""
    if not config.getoption("quick"):
        subprocess.run([sys.executable, "-c", _LOAD_DEFAULT_MODEL], cwd=config.rootpath)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        slow = set(filter(_is_slow, items))
        config.hook.pytest_deselected(items=list(slow))
        items[:] = [item for item in items if item not in slow]
    elif hasattr(config, "workerinput"):
        order = {path: index for index, path in enumerate(_LONGEST_FILES)}
        items.sort(key=lambda item: order.get(item.nodeid.partition("::")[0], len(order)))


def pytest_collection_finish():
    """Spare the garbage collector the millions of objects that the libraries made as they were imported."""
    gc.freeze()


def _is_slow(item):
    for marker in item.iter_markers():
        if marker.name in ("slow", "quick"):
            return marker.name == "slow"
    fixtures = [overrides[-1].func for overrides in item._fixtureinfo.name2fixturedefs.values()]
    pending, seen = [item.function, *fixtures], set()
    while pending:
        code = inspect.unwrap(pending.pop())
        if code not in seen and code.__module__.startswith("tests."):
            seen.add(code)
            if _SLOW_CODE.search(_source(code)):
                return True
            named = map(vars(inspect.getmodule(code)).get, set(re.findall(r"\w+", _source(code))))
            pending += (one for one in named if inspect.isfunction(one) or inspect.isclass(one))
    return False


_source = cache(inspect.getsource)
