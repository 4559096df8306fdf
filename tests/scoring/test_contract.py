"""A classifier that the package does not know is scored, explained, served and evaluated with."""

import json
import subprocess
import sys
import threading
from dataclasses import asdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

import meme_models
from meme_models.common.errors import UsageError
from meme_models.models.classifiers import load_classifier
from meme_models.models.contract import Classifier, PassageInput, Prediction
from meme_models.scoring.scorer import Scorer
from tests.support import keyword_classifier
from tests.support.pictures import meme
from tests.support.server import PATIENCE_SECONDS, running_server

CAPTIONS = {"they are vermin": "hateful", "immigrants came here": "review", "good morning all": "not hateful"}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("contract")
    with pytest.MonkeyPatch.context() as patch:
        keyword_classifier.install(folder / "site", patch)
        yield keyword_classifier.write_model(folder / "keywords")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("memes")
    for index, caption in enumerate(CAPTIONS):
        meme(caption).save(folder / f"{index}.png")
    (folder / "metadata.csv").write_text("file_name,label\n0.png,1\n1.png,0\n2.png,0\n")
    return sorted(folder.glob("*.png"))


@pytest.mark.quick
def test_it_scores_in_python(model, files):
    rows = list(meme_models.load(model).score_many(files))
    assert [row["verdict"] for row in rows] == list(CAPTIONS.values())
    assert [row["score"] for row in rows] == [0.9707, 0.3775, 0.0759]
    assert (rows[0]["model"], rows[0]["targets"], rows[2]["targets"]) == ("keywords", ["ethnicity"], [])


def test_it_scores_by_the_command_without_torch(model, files):
    script = (
        "import sys; from meme_models.cli import main; main(sys.argv[1:]); assert 'torch' not in sys.modules"
    )
    command = [sys.executable, "-c", script, "score", *files, "--model", model, "--format", "jsonl"]
    rows = map(json.loads, subprocess.check_output(command, text=True).splitlines())
    assert [row["verdict"] for row in rows] == list(CAPTIONS.values())


@pytest.mark.quick
def test_it_is_explained(model, files):
    why = meme_models.explain(files[0], scorer=meme_models.load(model))
    assert [word.weight for word in why.words] == pytest.approx([0, 0, 6])
    assert why.shares.parts == pytest.approx({"picture": 0, "text": 6, "pairing": 0})
    assert why.regions == [[0] * 7] * 7
    assert "The words drive this score up" in why.report()


def test_it_is_served(model, files, tmp_path):
    with running_server(tmp_path, {"MEME_MODELS_MODEL": str(model)}) as server:
        sent = {"files": {"file": files[0].read_bytes()}, "timeout": PATIENCE_SECONDS}
        row = httpx.post(f"{server.url}/v1/score", **sent).json()
    assert (row["model"], row["verdict"], row["score"]) == ("keywords", "hateful", 0.9707)


@pytest.mark.quick
def test_it_is_evaluated(model, files):
    report = meme_models.evaluate(files[0].parent, model)
    assert list(report.predictions["verdict"]) == list(CAPTIONS.values())
    assert (report["model"], report["memes"]) == ("keywords", 3)


def test_only_the_languages_of_its_config_are_judged(model, tmp_path):
    spanish = "buenos días a todos los que están en la casa de mi abuela"
    either = keyword_classifier.write_model(tmp_path / "either", languages=["en", "es"])
    verdicts = [meme_models.load(one).score_post(spanish)["verdict"] for one in (model, either)]
    assert verdicts == ["review", "not hateful"]


def test_a_model_from_the_hub_may_not_name_it(model, tmp_path):
    downloaded = keyword_classifier.write_model(tmp_path / "models--someone--keywords/snapshots/0")
    with pytest.raises(UsageError, match="from the Hub"):
        meme_models.load(downloaded)


def test_a_classifier_that_is_not_installed_is_named(tmp_path):
    with pytest.raises(UsageError, match="'missing', which is not installed"):
        meme_models.load(keyword_classifier.write_model(tmp_path / "model", classifier="missing"))


class OverHttp(Classifier):
    def classify(self, passages):
        answers = httpx.post(self.config.options["url"], json=[one.text for one in passages]).json()
        return [Prediction(**answer) for answer in answers]


class Cascade(Classifier):
    """Asks the second classifier about what the first sends to review."""

    def __init__(self, first, second):
        super().__init__(first.config)
        self.first, self.second = first, second

    def classify(self, passages):
        first, limits = self.first.classify(passages), self.config.thresholds
        unsure = [at for at, one in enumerate(first) if limits.review <= one.score < limits.hateful]
        second = self.second.classify([passages[at] for at in unsure]) if unsure else []
        return list((dict(enumerate(first)) | dict(zip(unsure, second, strict=True))).values())


def test_a_cascade_to_a_classifier_behind_http_fits(model, files):
    first, asked = load_classifier(model), []
    stricter = first.with_config(options={"weights": {"immigrants": 9}})

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            asked.extend(texts)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(
                json.dumps([*map(asdict, stricter.classify([*map(PassageInput, texts)]))]).encode()
            )

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        second = OverHttp(first.with_config(options={"url": f"http://127.0.0.1:{server.server_port}"}).config)
        rows = list(Scorer(Cascade(first, second)).score_many(files))
        server.shutdown()
    assert [row["verdict"] for row in rows] == ["hateful", "hateful", "not hateful"]
    assert {text.lower() for text in asked} == {"immigrants came here"}
