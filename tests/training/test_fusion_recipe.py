import json
import random
import re

import pytest

import meme_models
from meme_models.cli import main
from meme_models.datasets.groups import without_its_group
from meme_models.models.config import ATTACKS, TARGETS
from meme_models.models.contract import PassageInput
from meme_models.models.model import load_model
from meme_models.training.fusion import adapter_tuning
from meme_models.training.fusion.memes import read_rows
from meme_models.training.fusion.noise import code_switch
from meme_models.training.fusion.supplements import Sentences
from meme_models.training.fusion.text_examples import load_sentences, own_table
from meme_models.training.recipe import RECIPES
from tests.support.labelled import sentence, write_rows, write_set
from tests.support.pictures import meme, scenery

SMALL_BERT = "sentence-transformers/all-MiniLM-L6-v2"


def in_spanish(label, seed):
    return f"cuando tengo que trabajar {sentence(label, seed)}"


def write_sets(root):
    table = write_set(root / "memes", 24) / "metadata.jsonl"
    # Tuning takes every other row, so the labels must not alternate.
    write_rows(table, sorted(read_rows(table), key=lambda row: row["label"]))
    for name, say in (("said", sentence), ("dicho", in_spanish)):
        write_rows(
            root / f"{name}.jsonl", [{"text": say(at % 2, at), "label": at % 2} for at in range(1000, 1400)]
        )
    captions = [
        {
            "template": f"{at % 6}.png",
            "text": sentence(at // 6 % 2, at),
            "level": at // 6 % 2 * 2,
            "sample": "group" if at % 6 < 3 else "random",
        }
        for at in range(24)
    ]
    write_rows(root / "blanks/train.jsonl", captions)
    ordinary = [{"template": "5.png", "text": f"my friend {sentence(0, at)}"} for at in range(50, 62)]
    write_rows(root / "blanks/unlabelled.jsonl", ordinary)
    (root / "blanks/pictures").mkdir()
    for at in range(6):
        scenery(at).save(root / f"blanks/pictures/{at}.png")
    described = [
        {"text": sentence(at % 2, at), "label": at % 2, "picture": f"{at} clouds", "people": None}
        for at in range(4)
    ]
    write_rows(root / "described.jsonl", described)


def small_recipe():
    recipe = json.loads(RECIPES["fusion"].read_text())
    encoder = {"kind": "pictured-hate-text", "name": SMALL_BERT}
    recipe["architecture"]["text_encoders"] = [encoder, encoder | {"languages": ["es"]}]
    tuning = {"tuned_layers": 2, "rank": 4, "batch_size": 8, "learning_rate": 0.002}

    def text_recipe(table, language):
        said = {
            "data": table,
            "language": language,
            "max_words": 12,
            "at_most": 400,
            "part": "tuning",
            "output": 2,
        }
        stage = {"tuning": tuning, "sentences": [said | {"at_most": 80}], "switched": 0.1, "real_memes": True}
        counts = {
            "template_captions": 8,
            "described": 6,
            "ordinary": 4,
            "ordinary_naming_groups": 2,
            "wordless": 2,
        }
        return {
            "sentences_alone": {"tuning": tuning, "sentences": [said]},
            "with_pictures": [stage | counts],
            "memes": {},
            "drawn": {"said": [said | {"part": "head", "at_most": 16}]},
            "limits": {"said": {"flagged": 0, "stopped": 0.3}},
        }

    english = text_recipe("said.jsonl", "en") | {
        "memes": {"memes": {"data": "memes/metadata.jsonl"}},
        "ordinary_drawn": 6,
    }
    recipe["supplements"] |= {
        "texts": [english, text_recipe("dicho.jsonl", "es")],
        "templates": {"data": "blanks", "hold_out_every": 3},
        "described": "described.jsonl",
        "scenes": list({scene.get("group"): scene for scene in recipe["supplements"]["scenes"]}.values()),
    }
    return recipe


def test_a_recipe_builds_fusion_from_nothing_and_a_stopped_run_resumes(tmp_path, monkeypatch):
    write_sets(tmp_path)
    (tmp_path / "recipe.json").write_text(json.dumps(small_recipe()))
    command = [
        "train",
        str(tmp_path),
        "--recipe",
        str(tmp_path / "recipe.json"),
        "--output",
        str(tmp_path / "model"),
    ]
    passes, tune = [], adapter_tuning._tune

    def stop_at_the_third(*arguments):
        passes.append(arguments[0].kind)
        if len(passes) == 3:
            raise KeyboardInterrupt
        return tune(*arguments)

    monkeypatch.setattr(adapter_tuning, "_tune", stop_at_the_third)
    assert main(command) != 0
    assert main(command) == 0
    assert len(passes) == 5

    model = load_model(tmp_path / "model")
    assert (model.config.languages, len(model.digests)) == (("en", "es"), 24)
    captions = [PassageInput("sun and sand"), PassageInput("rain and storm")]
    dry, wet = model.encoders.text_features(captions, model.background["picture"].expand(2, -1))[:, 2]
    assert dry < -1 < 1 < wet
    scorer = meme_models.load(tmp_path / "model")
    for say in (sentence, in_spanish):
        dry, wet = (scorer.score(meme(say(label, 7))) for label in (0, 1))
        assert dry["score"] < wet["score"] and wet["verdict"] == "hateful"


def test_a_recipe_names_a_missing_set_before_any_long_work(tmp_path, capsys):
    assert (
        main(["train", str(tmp_path), "--recipe", str(RECIPES["fusion"]), "--output", str(tmp_path / "out")])
        == 2
    )
    assert "real-memes" in capsys.readouterr().err


def test_tuning_and_the_head_share_no_sentence(tmp_path):
    tuning, head = (
        {
            one.text
            for one in load_sentences(
                Sentences(language="es", max_words=99, at_most=9999, part=part), tmp_path, 0
            )
        }
        for part in ("tuning", "head")
    )
    assert not tuning & head and 5 < len(tuning) / len(head) < 10


def test_our_labels_hold_hashes_and_no_text():
    for row in own_table("model-labels"):
        assert re.fullmatch("[0-9a-f]{12}", row["hash"]) and 0 <= float(row["chance"]) < 1
        assert row["target"] in ("", *TARGETS) and row["attack"] in ("", *ATTACKS) and len(row) == 4


@pytest.mark.parametrize(
    ("text", "unnamed"),
    [
        ("the muslims are my neighbours", "they are my neighbours"),
        ("i cook for refugees", "i cook for them"),
        ("how many jews live here", "how many of them live here"),
        ("a black guy walks by", "a guy walks by"),
        ("an asian friend called", "a friend called"),
        ("i met a sikh at work", "i met a person at work"),
        ("i love chinese food", None),
        ("jews and muslims", None),
    ],
)
def test_a_group_is_moved_out_of_a_sentence(text, unnamed):
    assert without_its_group(text, "they") == unnamed


def test_code_switching_swaps_only_whole_words():
    glossary = {"cat": "猫", "black": "黑"}
    assert {code_switch("black cat, catnip", glossary, random.Random(seed)) for seed in range(200)} == {
        "黑猫, catnip",
        "black 猫, catnip",
        "黑 cat, catnip",
        "black cat, catnip",
    }
