"""The whole loop in Chromium, against the real app."""

import json
import os
import subprocess
import sys
from collections import Counter

import pytest
from playwright.sync_api import expect

from meme_models.labelling.consensus.results import read_results
from tests.labelling.browsing import DARK, DESKTOP, PHONE, Person, space_variables
from tests.labelling.support import DATASET, open_pool, rows, session_cookie, wait_until
from tests.support.gestures import click_afresh
from tests.support.pictures import encoded, meme
from tests.support.server import free_port, running_server

MARKUP = "<img src=x onerror=alert(1)>"
HATEFUL = "h 3 d Enter"
MEMES = 14


def run(home, *arguments, **variables):
    done = subprocess.run(
        [sys.executable, "-m", "meme_models", *map(str, arguments)],
        env=os.environ | {"MEME_MODELS_HOME": str(home), **variables},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def server(tmp_path):
    """Its own, since other tests add memes to the shared one's pool."""
    with running_server(tmp_path) as running:
        yield running


def test_a_newcomer_labels_the_examples_and_adds_a_meme(new_page, server):
    person = Person(new_page(**DESKTOP, **DARK), server.url, "Label")
    person.tab.get_by_label("Your name").fill(MARKUP)
    person.press("Enter")
    person.agree()
    for keys, reply in [("n", "Right"), (HATEFUL, "Right"), ("u", "The guidelines say")]:
        person.sees("Imagine a picture")
        person.press(f"Space {keys}")
        person.sees(f"{reply}:")
        person.press("Enter")
    person.sees("There are no memes yet")
    person.press("Enter")

    first = person.meme()
    person.press("n")
    person.sees("Show the meme first")
    person.press("Space n")
    second = person.meme([first])
    person.press("z")
    assert person.meme([second]) == first
    person.sees("Your last answer is undone")
    person.press("Space h Enter")
    person.sees("Answer “Who is attacked?” first.")
    person.press("1 3 a t m j o")
    person.page.keyboard.type(MARKUP)
    person.press("Enter x")
    person.page.keyboard.type(MARKUP)
    person.sees("Correct the words")
    person.press("Enter Enter")
    person.sees("You: 1 answer")
    person.meme([first])
    person.press("r 2")
    person.sees("The owner will look at it")
    person.sees("Your answers are saved")
    (voted,) = (result for result in read_results(open_pool(server.home).store) if result.votes)
    answer = voted.votes[0]
    assert (voted.meme, list(answer.details["targets"]), answer.note) == (first, ["race", "religion"], MARKUP)
    assert (answer.details["modality"], answer.meme_type) == ("both", "traditional")

    person.open("Manage")
    person.click("Reported (1)")
    person.sees("It exposes a private person")
    person.click("Take down")
    person.click("Erase the meme")
    person.sees("Nothing is waiting for review")
    files = {"new.png": encoded(meme("a brand new meme")), MARKUP: b"junk"}
    person.tab.locator("input[type=file]").set_input_files(
        [{"name": name, "mimeType": "image/png", "buffer": content} for name, content in files.items()]
    )
    person.click("Add to the pool")
    person.sees("Done: 1 added, 0 merged as duplicates, 0 already in the pool, 1 skipped")
    person.tab.get_by_label("Guidelines, version 1").fill(MARKUP)
    person.click("Use these rules")
    person.sees("Guidelines, version 2")
    person.click("All memes (6)")
    person.sees("a brand new meme")
    assert person.tab.locator(f"[data-meme='{first}']").inner_text().count(MARKUP) == 3
    assert not person.tab.locator("img").count()
    assert not [
        path for path in server.temp.rglob("*") if path.is_file() and b"JFIF" in path.read_bytes()[:12]
    ]

    person.open("Label")
    person.sees("Guidelines, version 2")
    person.tab.get_by_text("Settings for").click()
    person.click("Withdraw my answers")
    person.click("Erase my answers")
    person.sees("Your answers are erased")
    assert not read_results(open_pool(server.home).store)


@pytest.fixture(scope="module")
def laptop(tmp_path_factory):
    """A pool imported with the real model. It needs no dataset, so the encoders can still be downloaded."""
    folder = tmp_path_factory.mktemp("memes")
    for number in range(MEMES):
        meme(f"{'rain' if number % 2 else 'sun'} on day {number}", number).save(folder / f"{number}.jpg")
    home = tmp_path_factory.mktemp("laptop")
    assert f"{MEMES} added" in run(home, "import", folder)
    return home


def test_three_people_label_on_a_space_that_is_wiped_and_a_model_trains_from_it(
    laptop, new_page, hub, load_dataset, tmp_path
):
    dataset = hub.environment() | {"MEME_MODELS_DATASET": DATASET}
    run(laptop, "sync", **dataset)
    captions = dict(rows(open_pool(laptop).store, "SELECT id, lower(caption) FROM memes"))
    truth = {id_: "hateful" if "rain" in caption else "not-hateful" for id_, caption in captions.items()}
    disputed = min(id_ for id_, label in truth.items() if label == "not-hateful")
    # Its model cannot be loaded, since labelling must work without one.
    space = space_variables(hub) | dict.fromkeys(("HF_HUB_CACHE", "HF_ASSETS_CACHE"), str(tmp_path / "empty"))
    port = free_port()

    def keys_for(id_):
        return HATEFUL if truth[id_] == "hateful" else "n"

    with running_server(tmp_path / "first disk", space, port, real_model=True) as server:
        windows = {"ann": DESKTOP, "bob": PHONE, "cat": PHONE | DARK}
        people = {
            name: Person(new_page(**window), server.url, "Label", session_cookie(name))
            for name, window in windows.items()
        }
        for person in people.values():
            person.sees("The owner chooses who labels here")
            person.press("Enter")
            person.sees("You have asked to join")
        boss = Person(new_page(**PHONE), server.url, "Manage", session_cookie("boss"))
        for name in people:
            boss.tab.get_by_role("row").filter(has_text=name).get_by_role("button", name="Admit").click()
        for person in people.values():
            person.agree()
            person.press("q")
        assert set(people["ann"].label(MEMES, keys_for)) == set(truth)
        people["ann"].sees("Nothing to label just now")
        # A block is saved at once, with all that waits.
        boss.click("Block")
        boss.click("Unblock")
        boss.sees("Unblocked")
        pool = open_pool(server.home)
        wait_until(lambda: not pool.count_unsynced())
        people["ann"].sees("Your answers are saved in the dataset")

        hub.fail("/commit/", 503, times=10_000)
        people["bob"].label(MEMES, keys_for)
        people["cat"].label(MEMES, lambda id_: HATEFUL if id_ == disputed else keys_for(id_))
        for name in ("bob", "cat"):
            people[name].sees(f"{MEMES} changes pending")
        server.process.kill()
    hub.faults.clear()

    with running_server(tmp_path / "second disk", space, port, real_model=True) as server:
        store = open_pool(server.home).store
        wait_until(lambda: len(rows(store, "SELECT * FROM answers")) == 3 * MEMES)
        boss.click("Show the picture")
        boss.sees("3 answers")
        card = boss.tab.locator(f"[data-meme='{disputed}']")
        # The picture moves the buttons, which then take no press for a moment.
        expect(card.get_by_alt_text("The meme")).to_be_visible()
        click_afresh(card.get_by_label("Ruling: Not hateful"))
        boss.sees("No open disputes")

    votes = load_dataset(DATASET, "votes")["train"]
    cast = Counter((id_, label) for id_, label in truth.items() for _ in people)
    cast.update({(disputed, "hateful"): 1, (disputed, "not-hateful"): -1})
    assert Counter(zip(votes["meme"], votes["label"], strict=True)) == cast
    pictures = load_dataset(DATASET, "pictures")["train"]
    assert {row["meme"]: row["image"].width for row in pictures} == dict.fromkeys(truth, 600)
    assert "ruling" in load_dataset(DATASET, "actions")["train"]["kind"]
    assert all(
        result.facts.score is not None for result in read_results(open_pool(laptop).store, list(truth))
    )
    figures = json.loads(run(laptop, "status", "--format", "json", **dataset))
    assert (figures["votes"], figures["finished"], figures["unsynced"]) == (3 * MEMES, MEMES, 0)

    # `status` pulled the dataset's votes. Training runs without the stand-in, which has no encoders.
    comparison = run(laptop, "train", "pool", "--output", tmp_path / "model", "--save-anyway")
    assert "New, on test" in comparison and "Current, on test" in comparison
    assert list((tmp_path / "model").glob("*.safetensors"))
