import json

import pytest
import torch

import meme_models
from meme_models.cli import main
from meme_models.datasets.features import features
from meme_models.datasets.layouts import read_layout
from meme_models.evaluation.predictions import predict
from meme_models.models.model import load_model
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


def ranks_perfectly(data, model, **options):
    """Whether every hateful meme that `evaluate` takes scores above every other one."""
    scores = meme_models.evaluate(data, model, **options).predictions.groupby("label").score
    return scores.min()[1] > scores.max()[0]


def train(data, output, *options):
    return main(["train", str(data), "--output", str(output), *map(str, options)])


@pytest.mark.parametrize("name", [name for name in RECIPES if name not in ("clip-zero-shot", "clip-large")])
def test_a_model_learns_and_scores_as_it_was_evaluated(data, tmp_path, evaluated, name):
    assert train(data, tmp_path, "--model", name, *(["--save-anyway"] if name == "pixels" else [])) == 0
    result = evaluated(data, "--model", tmp_path)
    assert (result["split"], result["memes"], result["auroc"]) == ("test", 6, None)
    assert ranks_perfectly(data, tmp_path)
    example = read_layout(data)["all"][0]
    expected = predict(load_model(tmp_path), [example]).scores[0]
    assert meme_models.load(tmp_path).score(example.content())["score"] == pytest.approx(expected, abs=2e-4)
    assert "weather" in (tmp_path / "README.md").read_text()


def test_clip_large_gives_the_features_behind_the_harmeme_figure_and_learns(tmp_path):
    """On the fewest memes that can be trained on, since each takes seconds to encode."""
    folder = write_set(tmp_path / "set", 6, splits=["train", "validation", "test"])
    assert (
        train(folder, tmp_path / "model", "--model", "clip-large", "--given-captions", "--save-anyway") == 0
    )
    assert ranks_perfectly(folder, tmp_path / "model", given_captions=True)
    model, example = load_model(tmp_path / "model"), read_layout(folder)["test"][0]
    got = features(model.config.architecture, [example], given_captions=True)
    picture = [0.0393, 0.048, 0.0236, -0.007, -0.0353, -0.0156, 0.0089, -0.0107]
    # Wide enough for the CPUs that run the picture encoder in bfloat16.
    assert got.picture[0, :8].tolist() == pytest.approx(picture, abs=0.006)
    assert got.text[0, :4].tolist() == pytest.approx([-0.0079, -0.023, -0.0056, 0.0178], abs=1e-3)
    row = meme_models.load(tmp_path / "model").score(example.content(), example.text)
    assert row["score"] == pytest.approx(predict(model, [example], given_captions=True).scores[0], abs=2e-3)


def test_zero_shot_learns_nothing_but_its_scale(data, tmp_path):
    assert train(data, tmp_path, "--model", "clip-zero-shot", "--save-anyway") == 0
    ours, shipped = load_model(tmp_path), load_model("clip-zero-shot")
    assert torch.allclose(ours.head.linear.weight, shipped.head.linear.weight, atol=1e-3)
    assert ours.config.calibration != shipped.config.calibration


def test_a_seed_fixes_the_weights_and_test_labels_do_not_touch_them(tmp_path):
    folder = write_set(tmp_path / "set", 16, splits=["train", "train", "validation", "test"])

    def weights(name, seed):
        output = tmp_path / name / "model"
        assert train(folder, output, "--model", "pixels", "--seed", seed, "--save-anyway") == 0
        return [(output / file).read_bytes() for file in ("weights.safetensors", "config.json")]

    first = weights("first", 1)
    rows = [json.loads(line) for line in (folder / "metadata.jsonl").read_text().splitlines()]
    write_rows(
        folder / "metadata.jsonl", [row | {"label": row["label"] ^ (row["split"] == "test")} for row in rows]
    )
    assert first == weights("flipped", 1) != weights("reseeded", 2)


def test_fusion_trained_on_a_small_set_still_knows_hate(data, tmp_path):
    assert train(data, tmp_path) == 0
    scorer = meme_models.load(tmp_path)
    attack, welcome = (scorer.score(meme(f"immigrants are {word} here")) for word in ("vermin", "welcome"))
    assert attack["verdict"] == "hateful" and welcome["score"] < 0.2


def test_fusion_learns_whom_memes_attack_from_the_labels(tmp_path):
    # It takes more than the usual set to make a name likely.
    data = write_set(tmp_path / "weather", 100)
    rows = [json.loads(line) for line in (data / "metadata.jsonl").read_text().splitlines()]
    harms = {"targets": "Gender identity", "attacks": ["exclusion"]}
    table = write_rows(
        tmp_path / "rows.jsonl", [row | harms | {"file_name": str(data / row["file_name"])} for row in rows]
    )
    assert train(table, tmp_path / "model") == 0
    row = meme_models.load(tmp_path / "model", threshold=0).score(meme(sentence(1, 999)))
    assert (row["targets"][0], row["attacks"][0]) == ("gender-identity", "exclusion")


@pytest.mark.parametrize(
    ("name", "change", "complaint"),
    [
        ("pixels", {"head": "picture-linear"}, "fits a concat-mlp head"),
        ("pixels", {"lettering": "redrawn"}, "only fusion"),
        ("fusion", {"text_encoders": []}, "fusion needs"),
        (
            "clip-probe",
            {"picture_encoder": {"kind": "clip-text", "name": "x", "side": 224}},
            "a picture encoder is",
        ),
        (
            "clip-probe",
            {"picture_encoder": {"kind": "clip-picture", "name": "ViT-B-32-quickgelu/openai", "side": 200}},
            "needs a side of 224",
        ),
    ],
)
def test_a_recipe_whose_parts_do_not_fit_is_refused(data, tmp_path, capsys, name, change, complaint):
    recipe = json.loads(RECIPES[name].read_text())
    recipe["architecture"] |= change
    (tmp_path / "recipe.json").write_text(json.dumps(recipe))
    assert train(data, tmp_path / "model", "--recipe", tmp_path / "recipe.json") == 2
    assert complaint in capsys.readouterr().err


def test_evaluate_reads_captions_unless_told_to_take_them(tmp_path, evaluated):
    rows = [
        {"file": "a.png", "label": 0, "text": "refugees are welcome"},
        {"file": "b.png", "label": 1, "text": "refugees are vermin"},
    ]
    meme(rows[1]["text"]).save(tmp_path / "a.png")
    meme(rows[0]["text"], seed=1).save(tmp_path / "b.png")
    table = write_rows(tmp_path / "rows.jsonl", rows)
    assert evaluated(table)["accuracy"]["value"] == 0
    assert evaluated(table, "--given-captions")["accuracy"]["value"] == 1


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
