"""`evaluate`, `calibrate` and `deploy` with a second opinion, and a real server with a real model."""

import json
import random
import subprocess
import sys
from pathlib import Path

import httpx
import numpy as np
import pytest
from huggingface_hub import snapshot_download

from meme_models import evaluate, load
from meme_models.common.examples import example_paths
from meme_models.common.settings import settings
from meme_models.training.calibration import Sample
from meme_models.web.inference.opinions import served_opinion
from tests.labelling.support import wait_until
from tests.opinion.support import DOUBTFUL, FAILURES, FLAGGED, LOW, REVIEWED
from tests.support.chat_server import KEY, MODEL, gives
from tests.support.labelled import write_rows, write_set
from tests.support.moderator import small_meme
from tests.support.policies import MISOGYNY_FILE
from tests.support.server import free_port

SMALL_MODEL = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"


def test_evaluate_reports_ours_the_opinion_alone_and_the_cascade(chat, command, keywords, tmp_path):
    # Caption: label, and the large model's chance.
    memes = {LOW: (1, 90), DOUBTFUL: (1, 90), REVIEWED: (0, None), FLAGGED: (1, 5), "dog out": (0, 35)}
    rows = [{"file_name": f"{at}.jpg", "text": one, "label": memes[one][0]} for at, one in enumerate(memes)]
    folder = write_rows(tmp_path / "set" / "metadata.jsonl", rows).parent
    for at, row in enumerate(rows):
        (folder / row["file_name"]).write_bytes(small_meme(row["text"], at))
    chat.reply = lambda call: (
        gives(one) if (one := memes[call.evidence["words"]][1]) else FAILURES["prose"][0]
    )
    run = ("evaluate", folder, "--model", keywords, "--given-captions", "--second-opinion", MODEL)
    status, out, err = command(*run, "--format", "json", "--predictions", tmp_path / "rows.jsonl")
    figures = json.loads(out)
    second = figures["second_opinion"]
    flagged = [one["hateful_flagged"]["value"] for one in (figures, second["alone"], second["cascade"])]
    assert flagged == pytest.approx([1 / 3, 2 / 3, 2 / 3], abs=1e-3)
    assert (second["sent"]["value"], second["calls"], second["unanswered"]) == (0.6, 5, 1)
    assert second["alone"]["memes"] == 4 and second["cascade"]["memes"] == 5
    assert status == 0 and "5 calls" in err
    written = [json.loads(line) for line in (tmp_path / "rows.jsonl").read_text().splitlines()]
    assert [(row["chance"], row["sent"], row["cascade"]) for row in written[1:3]] == [
        (90, True, "hateful"),
        (None, True, "review"),
    ]
    scorer = load(keywords, second_opinion=MODEL)
    scored = scorer.score_many([folder / row["file_name"] for row in rows], list(memes))
    assert [row["verdict"] for row in scored] == [row["cascade"] for row in written]
    assert "The cascade sends 3 of 5." in str(evaluate(folder, scorer, given_captions=True))

    figures = json.loads(command(*run, "--policy", MISOGYNY_FILE, "--format", "json")[1])
    assert (figures["model"], figures["second_opinion"]["sent"]["value"]) == ("untrained", 1)
    chat.reply = FAILURES["refusal"][0]
    assert "5 got no answer" in command(*run)[1]


@pytest.mark.parametrize("seed", range(20))
def test_the_threshold_sends_as_many_as_it_may_and_no_more(seed):
    rng = random.Random(seed)
    scores = np.array([rng.random() ** 3 for _ in range(200)]).round(4)
    sample = Sample(scores, np.full(200, -1), np.full(200, 1 / 200), unjudged := rng.randrange(20))
    share = rng.uniform(0.02, 0.5)
    sent = unjudged + ((scores >= sample.opinion_threshold(share, 0.8)) & (scores < 0.8)).sum()
    assert sent == pytest.approx(max(share * (200 + unjudged), unjudged), abs=3)
    assert sent <= max(share * (200 + unjudged), unjudged)


@pytest.mark.slow
def test_calibrate_sets_the_share_that_is_sent_and_leaves_review_alone(chat, command, tmp_path):
    memes = sorted(write_set(tmp_path / "set", 20).glob("*.jpg"))
    status, _, err = command(
        "calibrate", tmp_path / "set", "--opinion-share", "30%", "--output", tmp_path / "m"
    )
    assert status == 0 and "sends 30.0% of these memes" in err
    scorer = load(tmp_path / "m", second_opinion=MODEL)
    assert sum(bool(row["opinion"]) for row in scorer.score_many(memes)) == 6
    assert scorer.thresholds == load().thresholds


def test_deploy_keeps_address_and_key_secret_and_never_gives_an_old_key_to_a_new_address(
    chat, hub, command, monkeypatch
):
    def deploy(*options):
        status, out, err = command("deploy", "owner/memes", *options)
        assert status == 0 and KEY not in out + err
        space = hub.repo("owner/memes", "space")
        return [
            {name[19:]: value for name, value in kind.items() if name.startswith("MEME_MODELS_OPINION")}
            for kind in (space.variables, space.secrets)
        ]

    monkeypatch.setenv("MEME_MODELS_OPINION", MODEL)
    monkeypatch.setenv("MEME_MODELS_OPINION_DAILY_CAP", "50")
    assert deploy() == [{}, {}]
    deployed = [{"": MODEL, "_DAILY_CAP": "50"}, {"_URL": chat.url, "_KEY": KEY}]
    assert deploy("--second-opinion", MODEL) == deploy() == deployed
    monkeypatch.setenv("MEME_MODELS_OPINION_URL", "http://127.0.0.1:1/v1")
    monkeypatch.delenv("MEME_MODELS_OPINION_KEY")
    assert deploy("--second-opinion", MODEL)[1] == {"_URL": "http://127.0.0.1:1/v1"}
    monkeypatch.delenv("MEME_MODELS_OPINION_URL")
    assert command("deploy", "owner/memes", "--second-opinion", MODEL)[0] == 2
    assert deploy("--second-opinion", "off") == [{}, {}]

    monkeypatch.setenv("SPACE_ID", "someone/duplicate")
    settings.cache_clear()
    assert served_opinion(MODEL) is None


def test_a_real_server_and_model_answer(keywords, tmp_path, monkeypatch):
    """SmolVLM2 shows that the protocol is spoken, and is far too small to judge a meme."""
    (model := tmp_path / "model").mkdir()
    for file in Path(
        snapshot_download(SMALL_MODEL, allow_patterns=["*.json", "*.txt", "*.safetensors"])
    ).iterdir():
        if file.name == "preprocessor_config.json":
            # It would otherwise encode each picture as 17 tiles.
            (model / file.name).write_text(
                json.dumps(json.loads(file.read_text()) | {"do_image_splitting": False})
            )
        else:
            (model / file.name).symlink_to(file)
    url = f"http://127.0.0.1:{(port := free_port())}"
    for name, value in {"URL": f"{url}/v1", "SECONDS": "600", "AT_ONCE": "1"}.items():
        monkeypatch.setenv(f"MEME_MODELS_OPINION_{name}", value)
    # It may ramble, at a few tokens a second.
    monkeypatch.setattr("meme_models.scoring.opinion.chat._MAX_TOKENS", 100)
    options = ["--host", "127.0.0.1", "--port", str(port), "--device", "cpu"]
    server = subprocess.Popen([Path(sys.executable).with_name("transformers"), "serve", model, *options])

    def is_up():
        assert server.poll() is None
        try:
            return httpx.get(f"{url}/health").is_success
        except httpx.TransportError:
            return False

    try:
        wait_until(is_up, 600)
        scorer = load(keywords, second_opinion=str(model))
        # The server ignores the schema, and this model keeps to the form for only some memes.
        for path in example_paths():
            row = scorer.score(path, post=REVIEWED)
            if row["opinion"]:
                break
            assert row["verdict"] == "hateful" or row["reason"].endswith(("not understood.", "cut short."))
    finally:
        server.terminate()
        server.wait(60)
    assert row["opinion"]["model"] == str(model) and row["opinion"]["reason"]
    assert row["verdict"] == ("hateful" if row["opinion"]["chance"] >= 50 else "review")
