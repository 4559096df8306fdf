import json

import pytest
import torch

import meme_models
from meme_models.cli import main
from meme_models.scoring.model import load_model
from meme_models.training.evaluation import predict
from meme_models.training.layouts import read_layout
from meme_models.training.recipe import RECIPES
from tests.support.labelled import sentence, write_rows, write_set
from tests.support.pictures import meme

SMALL_BERT = "sentence-transformers/all-MiniLM-L6-v2"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_set(tmp_path_factory.mktemp("sets") / "weather", 40)


@pytest.fixture
def evaluated(capsys):
    def run(*arguments):
        capsys.readouterr()
        assert main(["evaluate", *map(str, arguments), "--format", "json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def train(data, output, *options):
    return main(["train", str(data), "--output", str(output), *map(str, options)])


@pytest.mark.parametrize("name", [name for name in RECIPES if name != "clip-zero-shot"])
def test_a_model_learns_and_scores_as_it_was_evaluated(data, tmp_path, evaluated, name):
    assert train(data, tmp_path, "--model", name) == 0
    result = evaluated(data, "--model", tmp_path)
    assert (result["split"], result["memes"], result["auroc"]["value"]) == ("test", 6, 1)
    example = read_layout(data)["all"][0]
    expected = predict(load_model(tmp_path), [example]).scores[0]
    assert meme_models.load(tmp_path).score(example.content())["score"] == pytest.approx(expected, abs=2e-4)
    assert "weather" in (tmp_path / "README.md").read_text()


def test_zero_shot_learns_nothing_but_its_scale(data, tmp_path):
    assert train(data, tmp_path, "--model", "clip-zero-shot") == 0
    ours, shipped = load_model(tmp_path), load_model("clip-zero-shot")
    assert torch.allclose(ours.head.linear.weight, shipped.head.linear.weight, atol=1e-3)
    assert ours.config.calibration != shipped.config.calibration


def test_a_seed_fixes_the_weights_and_test_labels_do_not_touch_them(tmp_path):
    folder = write_set(tmp_path / "set", 16, splits=["train", "train", "validation", "test"])

    def weights(name, seed):
        assert train(folder, tmp_path / name, "--model", "pixels", "--seed", seed) == 0
        return [(tmp_path / name / file).read_bytes() for file in ("weights.safetensors", "config.json")]

    first = weights("first", 1)
    rows = [json.loads(line) for line in (folder / "metadata.jsonl").read_text().splitlines()]
    write_rows(
        folder / "metadata.jsonl", [row | {"label": row["label"] ^ (row["split"] == "test")} for row in rows]
    )
    assert first == weights("flipped", 1) != weights("reseeded", 2)


def test_fusion_trained_on_a_small_set_still_knows_hate(data, tmp_path):
    assert train(data, tmp_path) == 0
    scorer = meme_models.load(tmp_path)
    attack, welcome = (
        scorer.score(meme(f"immigrants are {word} here"))["score"] for word in ("vermin", "welcome")
    )
    assert attack > 0.9 > 0.5 > welcome


def test_a_recipe_tunes_the_text_encoder_from_nothing(data, tmp_path, evaluated):
    write_rows(
        data.parent / "said.jsonl",
        [{"text": sentence(at % 2, at), "label": at % 2} for at in range(1000, 1400)],
    )
    write_set(data.parent / "others", 4, start=100, splits=["train"])
    recipe = json.loads(RECIPES["fusion"].read_text())
    recipe["architecture"]["text_encoders"][:2] = [{"kind": "hate-text", "name": SMALL_BERT}]
    said = [{"data": "said.jsonl", "max_words": 9, "at_most": 400}]
    recipe["supplements"] |= {
        key: [said[0] | {"at_most": 40}] for key in ("head_sentences", "gate_sentences")
    }
    recipe["supplements"] |= {
        "tuning_sentences": said,
        "harmless_memes": [{"data": "others", "at_most": 4, "only_label": 0}],
    }
    recipe["supplements"]["tuning"] |= {"tuned_layers": 2, "batch_size": 8, "learning_rate": 0.002}
    (tmp_path / "recipe.json").write_text(json.dumps(recipe))
    assert train(data, tmp_path / "model", "--recipe", tmp_path / "recipe.json") == 0
    dry, wet = load_model(tmp_path / "model").encoders.text_features(["sun and sand", "rain and storm"])[:, 0]
    assert dry < -1 < 1 < wet
    assert evaluated(data, "--model", tmp_path / "model")["auroc"]["value"] == 1


def test_evaluate_reads_captions_unless_told_to_take_them(tmp_path, evaluated):
    rows = [
        {"file": "a.png", "label": 0, "text": "refugees are welcome"},
        {"file": "b.png", "label": 1, "text": "refugees are vermin"},
    ]
    meme(rows[1]["text"]).save(tmp_path / "a.png")
    meme(rows[0]["text"], seed=1).save(tmp_path / "b.png")
    table = write_rows(tmp_path / "rows.jsonl", rows)
    assert evaluated(table)["auroc"]["value"] == 0
    assert evaluated(table, "--given-captions")["auroc"]["value"] == 1


def test_a_set_of_one_class_is_measured_but_not_trained_on(data, tmp_path, evaluated, capsys):
    table = write_rows(
        tmp_path / "rows.jsonl", [{"file": str(data / f"{at}.jpg"), "label": 0} for at in range(0, 12, 2)]
    )
    result = evaluated(table, "--model", "clip-probe")
    assert (result["auroc"], result["memes"], result["majority_baseline"]["value"]) == (None, 6, 1)
    assert train(table, tmp_path / "model") == 1
    assert "one class" in capsys.readouterr().err


def test_training_never_overwrites(data, tmp_path):
    (tmp_path / "config.json").write_text("mine")
    assert train(data, tmp_path) == 2
    assert (tmp_path / "config.json").read_text() == "mine"


def test_a_files_name_cannot_command_the_terminal(tmp_path, capsys):
    table = write_rows(tmp_path / "\x1b[2J.jsonl", [{"file": "\x1b[31m.png", "label": 0}])
    assert main(["evaluate", str(table), "--model", "clip-probe"]) == 1
    said = capsys.readouterr().err
    assert "\x1b" not in said
    assert r"\x1b[31m.png" in said and r"\x1b[2J.jsonl" in said
