import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from meme_models import labelling
from meme_models.common.errors import MemeModelsError
from meme_models.labelling.store.events import (
    Block,
    Gold,
    Guidelines,
    Report,
    Rules,
    Ruling,
    Takedown,
    Undo,
    Vote,
    Withdraw,
)
from meme_models.labelling.store.store import Store
from tests.labelling.support import Annotator, add_memes, column, imported, managing, meme_id, rows
from tests.support.policies import MISOGYNY, YES

MEMES = st.sampled_from([meme_id(number) for number in range(3)])
PEOPLE = st.sampled_from("abcd")
TIMES = st.integers(2, 12)
LABELS = st.sampled_from(["hateful", "not-hateful"])
FIRST = imported(0).facts
COPY_OF_FIRST = imported(2, pdq=FIRST.pdq, caption=FIRST.caption)

EVENTS = st.one_of(
    st.sampled_from([imported(0), imported(1), COPY_OF_FIRST, imported(1, keyword="sexist")]),
    st.builds(
        lambda at, meme, who, era, label: Vote(
            at=at,
            meme=meme,
            annotator=who,
            era=era,
            label=label,
            details={"targets": ("religion",)} if label == "hateful" else {},
        ),
        *(TIMES, MEMES, PEOPLE, st.sampled_from([0, 6]), LABELS | st.sampled_from(["unsure", "skip", YES])),
    ),
    st.builds(
        Guidelines,
        at=TIMES,
        version=st.just(2),
        text=st.just("Be fair."),
        policy=st.sampled_from([None, MISOGYNY.model_dump_json()]),
    ),
    st.builds(Undo, at=TIMES, meme=MEMES, annotator=PEOPLE),
    st.builds(Report, at=TIMES, meme=MEMES, annotator=PEOPLE, reason=st.just("personal")),
    st.builds(Ruling, at=TIMES, meme=MEMES, label=LABELS | st.none()),
    st.builds(Gold, at=TIMES, meme=MEMES, label=LABELS | st.none()),
    st.builds(Block, at=TIMES, annotator=PEOPLE, blocked=st.booleans()),
    st.builds(Withdraw, at=TIMES, annotator=PEOPLE),
    st.builds(Rules, at=TIMES, votes_per_meme=st.integers(1, 3)),
    st.just(replace(Takedown.of(meme_id(0), FIRST, []), at=5)),
)


def state(store):
    queries = (
        "SELECT id FROM events WHERE kind != 'takedown'",
        "SELECT DISTINCT meme FROM events WHERE kind = 'takedown'",
        "SELECT * FROM memes",
        "SELECT * FROM answers",
    )
    return [set(rows(store, query)) for query in queries], store.memes.count_by_state()


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.lists(EVENTS, min_size=5, max_size=30), st.randoms())
def test_events_merge_the_same_in_any_order_and_any_number_of_times(tmp_path_factory, history, random):
    folder = tmp_path_factory.mktemp("orders")
    together, singly = Store(folder / "together.sqlite"), Store(folder / "singly.sqlite")
    together.merge(history)
    with singly.transaction():
        for arrival in random.sample(history * 2, len(history) * 2):
            singly.merge([arrival])
    with closing(together), closing(singly):
        assert state(together) == state(singly)
        indexed = set(rows(singly, "SELECT id, state, wanted FROM memes"))
        assert indexed == {(now.meme, now.state, now.wanted) for now in singly.states_of(singly.memes.ids())}


def test_a_takedown_and_a_withdrawal_leave_no_trace_in_the_files(service):
    doomed, _ = add_memes(service.store, range(2))
    ann = Annotator(service, "ann")
    ann.vote_on_all(note="a private remark")

    def on_disk():
        return b"".join(path.read_bytes() for path in service.store.path.parent.glob("pool.sqlite*"))

    traces = [b"a private remark", f"picture of {doomed}".encode(), f"caption of {doomed}".encode()]
    assert all(trace in on_disk() for trace in traces)
    managing(service).take_down(doomed)
    ann.annotating.withdraw(ann.account)
    assert not any(trace in on_disk() for trace in traces)


def test_a_takedown_spares_the_other_memes_on_its_template(service):
    (doomed,) = add_memes(service.store, [0])
    (sibling,) = add_memes(service.store, [1], pdq=FIRST.pdq)
    managing(service).take_down(doomed)
    add_memes(service.store, [2], pdq=FIRST.pdq, caption=FIRST.caption)
    assert service.store.memes.ids() == [sibling]
    assert column(service.store, "SELECT meme FROM pictures") == [sibling]


def test_a_newer_or_damaged_pool_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "newer.sqlite")) as newer:
        newer.execute("PRAGMA user_version = 99")
    with pytest.raises(MemeModelsError, match=r"format 99.*upgrade"):
        Store(tmp_path / "newer.sqlite")
    (tmp_path / "junk.sqlite").write_text("junk" * 100)
    with pytest.raises(MemeModelsError, match="cannot be opened"):
        Store(tmp_path / "junk.sqlite")


def test_labelling_needs_neither_torch_nor_gradio():
    code = "import sys, meme_models.web.routes.labelling; assert not {'torch', 'gradio'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_only_the_store_has_sql():
    sql = re.compile(r"\b(SELECT|INSERT|UPDATE|DELETE|PRAGMA|WHERE|sqlite3|_database|_select|_exists)\b")
    folder = Path(labelling.__file__).parent
    with_sql = {path.parent for path in folder.rglob("*.py") if sql.search(path.read_text("utf-8"))}
    assert with_sql == {folder / "store"}
