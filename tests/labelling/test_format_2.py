"""What commit 779bb72 stored opens whole. `format_2/README.md` says how the files were made."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from meme_models.datasets.layouts import read_layout
from meme_models.labelling.export.dataset import export
from meme_models.policies import HATE
from tests.labelling.support import DATASET, Annotator, all_events, managing, open_service, sync
from tests.labelling.test_format_1 import contents, files_in

OLD = Path(__file__).with_name("format_2")
EXPECTED = json.loads((OLD / "expected.json").read_bytes())


@pytest.fixture(params=["the pool", "the dataset in an empty home"])
def opened(request, hub, tmp_path):
    hub.create(DATASET, files=files_in(OLD / "dataset"))
    home = (
        shutil.copytree(OLD / "home", tmp_path / "old") if request.param == "the pool" else tmp_path / "new"
    )
    service = open_service(home, hub.url)
    with service.pool:
        yield service


def test_its_votes_guidelines_and_export_are_as_they_were(opened, tmp_path):
    assert managing(opened).votes_csv() == EXPECTED["votes"]
    assert all(replace(event).id == event.id for event in all_events(opened.store))
    current = opened.store.policies().current
    assert (current.number, current.policy.guidelines) == (2, "Judge the picture and the words together.")
    assert current.policy.details == HATE.details

    # In place of the old export, which has no policy.
    export(opened.pool, shutil.copytree(OLD / "export", tmp_path / "export"), public=False)
    old, new = contents(OLD / "export"), contents(tmp_path / "export")
    assert new.keys() - old.keys() == {"policy.yaml"}
    for name in old.keys() - {"README.md"}:
        assert new[name] == old[name]
        assert [list(row) for row in new[name] if name.endswith("parquet")] == [
            list(row) for row in old[name] if name.endswith("parquet")
        ]


def test_answers_that_a_browser_holds_count_once_and_the_dataset_still_opens(
    opened, hub, load_dataset, tmp_path
):
    zoe, before = Annotator(opened, "Zoë"), len(all_events(opened.store))
    assert zoe.send(*EXPECTED["sent"], EXPECTED["unsent"]) == ["saved"] * 4 + ["pending"]
    assert len(all_events(opened.store)) == before + 1
    sync(opened)
    votes = load_dataset(DATASET, "votes")["train"]
    assert len(votes) == 13 and set(votes["modality"]) == {None, "both", "text", "picture"}
    with open_service(tmp_path / "another", hub.url).pool as another:
        assert all_events(another.store) == all_events(opened.store)


def test_its_export_is_a_labelled_set_with_details():
    details = [meme.details for memes in read_layout(OLD / "export").values() for meme in memes if meme.label]
    assert {"targets": ("sex",), "attacks": ("mocking",)} in details and len(details) == 3
