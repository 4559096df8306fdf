"""A model of another question, through rows, files, explanations and the API. It looks for a few words."""

import csv
import io
import json

import httpx
import jsonschema
import pyarrow.parquet as pq
import pytest
from openai import OpenAI

from meme_models.cli import main
from meme_models.common.errors import MemeModelsError, UsageError
from meme_models.datasets.labels import LabelOptions, parse_label
from meme_models.datasets.layouts import read_layout
from meme_models.explaining.explanation import Explanation
from meme_models.models.classifiers import load_classifier
from meme_models.scoring.scorer import Scorer
from tests.support.keyword_classifier import write_model
from tests.support.moderator import small_meme
from tests.support.policies import HATE_WORDING, MISOGYNY, NO, YES
from tests.support.server import running_server

COLUMNS = [
    "path",
    "score",
    "verdict",
    "reason",
    "text",
    "model",
    "error",
    "kind",
    "strength",
    "known",
    "language",
    "opinion",
]
OPTIONS = {
    "weights": {"kitchen": 6.0, "belong": 2.0},
    "details": {"kind": ["stereotype"], "strength": ["mild"]},
}
LABELS = LabelOptions(policy=MISOGYNY)


def write_misogyny_model(folder, policy=MISOGYNY):
    return write_model(folder, policy=policy.as_data(), options=OPTIONS, labels={})


@pytest.fixture
def model(tmp_path):
    return write_misogyny_model(tmp_path / "model")


def test_verdicts_reasons_and_explanations_use_its_words(model):
    scorer = Scorer(load_classifier(model))
    rows = [
        scorer.score(small_meme(caption)) for caption in ("back to the kitchen", "we belong", "good morning")
    ]
    assert [(row["verdict"], row["kind"], row["strength"], row["reason"]) for row in rows] == [
        (YES, ["stereotype"], "mild", "Seems to be misogynistic (stereotype, mild); the words carry it."),
        ("review", ["stereotype"], "mild", "May be misogynistic (stereotype, mild); the words carry it."),
        ("not misogynistic", [], None, "Found nothing misogynistic."),
    ]
    assert scorer.score(small_meme("good morning"), post="back to the kitchen")["verdict"] == YES
    assert scorer.score_post("remember 14/88 brothers")["verdict"] == "not misogynistic"
    report = Explanation.of_file(scorer, small_meme("back to the kitchen")).report().partition("</style>")[2]
    assert "Likely misogynistic" in report and "What kind? <b>Stereotype</b>" in report
    assert not HATE_WORDING.search(report)


@pytest.mark.parametrize("form", ["jsonl", "csv", "parquet"])
def test_a_file_of_rows_has_its_columns_and_can_be_resumed(model, tmp_path, form):
    memes, output = tmp_path / "memes", tmp_path / f"rows.{form}"
    memes.mkdir()
    for name, content in (("a.jpg", small_meme("back to the kitchen")), ("b.jpg", b"junk")):
        (memes / name).write_bytes(content)
        main(["score", str(memes), "--model", str(model), "--output", str(output), "--resume"])
    first, second = {
        "jsonl": lambda: map(json.loads, output.read_text().splitlines()),
        "csv": lambda: csv.DictReader(io.StringIO(output.read_text())),
        "parquet": lambda: pq.read_table(output).to_pylist(),
    }[form]()
    assert list(first) == list(second) == COLUMNS and (first["verdict"], first["strength"]) == (YES, "mild")


def test_a_model_cannot_pass_another_question_off_as_hate(tmp_path):
    with pytest.raises(MemeModelsError, match="the name hate is for the shipped policy"):
        load_classifier(write_misogyny_model(tmp_path, MISOGYNY.model_copy(update={"name": "hate"})))


@pytest.mark.parametrize(
    ("cell", "column", "label"),
    [
        ("Not_Misogynistic", "label", 0),
        ("misogyny", "label", 1),
        ("Positive", "label", 1),
        ("yes", "is_misogynistic", 1),
    ],
)
def test_labels_are_read_in_its_words(cell, column, label):
    assert parse_label(cell, "here", LABELS, column) == label


@pytest.mark.parametrize(
    ("cell", "column"),
    [("hateful", "label"), ("not hateful", "label"), ("1", "hateful"), ("1", "not_misogynistic")],
)
def test_labels_for_anything_else_need_a_map(cell, column):
    with pytest.raises(MemeModelsError, match=f"--map .*={NO}"):
        parse_label(cell, "here", LABELS, column)


def test_class_folders_and_maps_go_by_the_policy(tmp_path):
    for name in ("sexist", "not misogynistic"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.jpg").write_bytes(small_meme(name))
    mapped = read_layout(tmp_path, LabelOptions(meanings={"sexist": YES}, policy=MISOGYNY))["all"]
    assert {one.file_name: one.label for one in mapped} == {"not misogynistic/a.jpg": 0, "sexist/a.jpg": 1}
    with pytest.raises(UsageError, match=f"can mean {YES}, {NO}, skip"):
        read_layout(tmp_path, LabelOptions(meanings={"sexist": "hateful"}, policy=MISOGYNY))


def test_the_api_reports_its_question_and_never_hate(model, tmp_path):
    with running_server(tmp_path / "home", {"MEME_MODELS_MODEL": str(model)}) as server:
        with OpenAI(base_url=f"{server.url}/v1", api_key="none") as client:
            (result,) = client.moderations.create(input="back to the kitchen").results
        assert result.flagged and result.verdict == YES and result.kind == ["stereotype"]
        assert (result.categories.hate, result.category_scores.hate) == (False, 0)
        assert result.categories.misogyny and result.category_scores.misogyny > 0.9

        described = httpx.get(f"{server.url}/openapi.json").json()["paths"]["/v1/score"]["post"]
        assert not HATE_WORDING.search(json.dumps(described))
        for caption in ("back to the kitchen", "good morning"):
            row = httpx.post(
                f"{server.url}/v1/score", files={"file": small_meme(caption)}, timeout=120
            ).json()
            assert list(row) == COLUMNS
            jsonschema.validate(row, described["responses"]["200"]["content"]["application/json"]["schema"])
        sent = {"files": {"file": small_meme("hello")}, "data": {"model": "fusion"}}
        assert httpx.post(f"{server.url}/v1/score", **sent).status_code == 400
