"""From a policy file to a served model, in Chromium. "Misogynistic" stands for a meme about rain."""

import json
import re
from collections import Counter

import pytest
from playwright.sync_api import expect

import meme_models
from meme_models.cli import main
from meme_models.common.errors import UsageError
from meme_models.common.settings import settings
from meme_models.labelling.policy_changes import set_policy
from tests.labelling.browsing import DESKTOP, PHONE, Person
from tests.labelling.support import open_pool, wait_until
from tests.policies.test_pool import PUBLISHED, table
from tests.policies.test_scoring import write_misogyny_model
from tests.support.gestures import click_afresh
from tests.support.labelled import sentence, write_set
from tests.support.moderator import PICKER, decide, downloaded_rows, file, part, small_meme, started
from tests.support.policies import HATE_WORDING, MARKUP, MISOGYNY, MISOGYNY_FILE, YES, edited
from tests.support.server import running_server

MEMES = 30
KINDS = ["stereotype", "shaming", "objectification", "violence"]


def signed_in(page, server, name, tab="Label"):
    person = Person(page, server.url, tab)
    person.tab.get_by_label("Your name").fill(name)
    person.click("Start")
    return person


def words_in(element):
    """All of the text in a custom element's shadow root, hidden or not."""
    return element.evaluate("(host) => host.shadowRoot.textContent")


def answer_of(name, number):
    """What a person says of the meme in this file. Cy alone finds every fourth of them strong."""
    if number % 2 == 0:
        return None
    strength = "strong" if number % 4 == 1 or (name, number % 8) == ("cy", 3) else "mild"
    return {"kind": [KINDS[0]], "strength": strength, "why": f"{name} on {number}"}


def answer_by_keyboard(person, answer):
    if not answer:
        return person.press("Space n")
    person.press(f"Space y {KINDS.index(answer['kind'][0]) + 1} {5 + (answer['strength'] == 'strong')} 7")
    person.page.keyboard.type(answer["why"])
    assert not HATE_WORDING.search(words_in(person.tab))
    return person.press("Enter Enter")


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("MEME_MODELS_HOME", str(tmp_path / "home"))
    settings.cache_clear()
    yield tmp_path / "home"
    settings.cache_clear()


def test_three_people_label_by_keyboard_and_the_export_agreement_and_model_hold_it(
    new_page, home, tmp_path, capsys
):
    folder = write_set(tmp_path / "memes", MEMES)
    (folder / "metadata.jsonl").unlink()
    assert main(["import", str(folder), "--policy", str(MISOGYNY_FILE)]) == 0
    with open_pool(home, key=None) as pool:
        numbers = {meme: int(re.search(r"\d+", name)[0]) for name, meme in pool.store.memes.file_names()}

    with running_server(home) as server:
        people = {name: signed_in(new_page(**DESKTOP), server, name) for name in ("ann", "bob", "cy")}
        for person in people.values():
            for screen, keys in (
                ("What you write under “Why?” stays private", "a Enter"),
                ("What counts as misogynistic", "Enter"),
                ("Her budget does not add up", "Space n"),
                ("Right: not misogynistic", "Enter"),
                ("Practice 2 of 2", "Space y Enter"),
                ("Answer “What kind?” first.", "1 5 Enter"),
                ("Right: misogynistic", "Enter"),
            ):
                person.sees(screen)
                assert not HATE_WORDING.search(words_in(person.tab))
                person.press(keys)
        seen, positives = {name: [] for name in people}, Counter()
        for _ in range(MEMES):
            for name, person in people.items():
                seen[name].append(person.meme(seen[name][-1:]))
                answer_by_keyboard(person, answer := answer_of(name, numbers[seen[name][-1]]))
                positives[name] += bool(answer)
                if answer and positives[name] == 15:
                    person.sees("Time for a break?")
                    person.press("Enter")
        for person in people.values():
            person.sees("Nothing to label just now")
            person.sees("Your answers are saved")
        ann = people["ann"]
        ann.open("Manage")
        rows = ann.tab.get_by_role("row")
        expect(rows.filter(has_text="Is this meme misogynistic?")).to_contain_text("301.00 (0.80 to 1.00)")
        expect(rows.filter(has_text="How strong?")).to_contain_text(re.compile(r"150\.6\d \(0\.\d\d to"))
        expect(rows.filter(has_text="What kind?")).to_contain_text("all answers are the same")
        ann.click(f"All memes ({MEMES})")
        ann.sees("Why? cy on")
        assert not HATE_WORDING.search(words_in(ann.tab))

    assert main(["export", str(tmp_path / "export")]) == 0
    votes = table(tmp_path / "export", "votes")
    given = [answer_of(name, number) for name in people for number in range(1, MEMES, 2)]
    exported = [{key: vote[key] for key in given[0]} for vote in votes if vote["label"] == YES]
    assert len(votes) == 3 * MEMES and sorted(map(str, exported)) == sorted(map(str, given))
    assert not HATE_WORDING.search((tmp_path / "export" / "README.md").read_text())

    model = tmp_path / "model"
    assert main(["train", "pool", "--output", str(model)]) == 0
    assert main(["evaluate", str(tmp_path / "export"), "--model", str(model), "--split", "all"]) == 0
    assert main(["calibrate", str(folder), "--model", str(model), "--output", str(tmp_path / "tuned")]) == 0
    out, err = capsys.readouterr()
    cards = (model / "README.md").read_text() + (tmp_path / "tuned" / "README.md").read_text()
    assert "Misogynistic, flagged" in out and not HATE_WORDING.search(out + err + cards)
    scorer = meme_models.load(tmp_path / "tuned")
    assert scorer.policy == MISOGYNY
    new = list(scorer.score_many(write_set(tmp_path / "new", 8, start=100)))
    assert min(row["score"] for row in new[1::2]) > max(row["score"] for row in new[::2])
    own = list(
        meme_models.load(model).score_many([folder / f"{number}.jpg" for number in range(1, MEMES, 2)])
    )
    described = [row for row in own if row["verdict"] != "not misogynistic"]
    assert len(described) >= 13 and {tuple(row["kind"]) for row in described} == {("stereotype",)}
    assert {row["strength"] for row in described} == {"mild", "strong"}

    # It never met Spanish, and it reads the whole of a long caption.
    assert scorer.score_post("el niño no quiere más sopa porque hace mucho calor")["verdict"] == "review"
    filler = " ".join(sentence(0, seed) for seed in range(30))
    rain = " ".join(sentence(1, seed) for seed in range(8))
    buried, plain = (
        scorer.score(folder / "0.jpg", text=text)["score"] for text in (f"{filler} {rain}", filler)
    )
    assert buried > plain
    report = meme_models.evaluate(tmp_path / "export", scorer, split="all")
    assert report["positive"] == 15 and not HATE_WORDING.search(json.dumps(report.figures))
    with pytest.raises(UsageError, match="another policy"):
        meme_models.train("pool", tmp_path / "other", policy="hate")
    with pytest.raises(UsageError, match="cannot be trained further"):
        meme_models.train("pool", tmp_path / "other", model=model)


def test_an_owner_previews_a_policy_and_open_pages_follow_it(new_page, tmp_path):
    with running_server(tmp_path / "home") as server:
        boss = signed_in(new_page(**PHONE), server, "boss", "Manage")
        boss.upload("a.jpg", small_meme("good morning"))
        ann = signed_in(new_page(**DESKTOP), server, "ann")
        ann.agree()
        ann.press("q")
        ann.meme()

        boss.tab.get_by_text("Change the policy").click()
        chooser = boss.tab.get_by_label("A policy file")
        chooser.set_input_files(file("p.yaml", edited("one:", "won:").encode()))
        expect(boss.tab.get_by_text("The policy, line 18: there is no key “won”")).to_be_in_viewport()
        no_practice = edited(
            "Is this meme misogynistic?", json.dumps(MARKUP), PUBLISHED.partition("practice:")[0]
        )
        chooser.set_input_files(file("p.yaml", no_practice.encode()))
        boss.sees("everyone will be asked for their consent again")
        boss.sees(MARKUP)
        box = boss.button("Not misogynistic").bounding_box()
        assert box["x"] + box["width"] < PHONE["viewport"]["width"]
        boss.click("Not misogynistic")
        boss.sees("nothing was recorded")
        with open_pool(server.home, key=None) as pool:
            assert pool.store.policy().is_hate
            boss.click("Use this policy")
            boss.sees("This pool is labelled for misogyny, version 1.")

            # Her page still asks about hate.
            ann.press("Space n")
            ann.sees("That includes what you write under “Why?”")
            ann.press("a Enter")
            ann.sees("What counts as misogynistic")
            ann.click("Start labelling")
            ann.meme()
            ann.sees(MARKUP)
            ann.press("Space y 1 2 6 7")
            ann.sees("It may be published.")
            ann.page.keyboard.type(MARKUP)
            ann.press("Enter Enter")
            wait_until(lambda: ann.page.wait_for_timeout(100) or pool.store.memes.answered())
        boss.click("All memes (1)")
        boss.sees(f"Why? {MARKUP}")
        boss.sees("(Stereotype, Shaming, Strong)")
        assert not boss.tab.locator("img").count()


def test_the_score_and_inspect_tabs_use_the_served_models_words(new_page, tmp_path):
    policy = MISOGYNY.model_copy(update={"guidelines": MARKUP})
    model = write_misogyny_model(tmp_path / "model", policy)
    with open_pool(tmp_path / "home", key=None) as pool:
        set_policy(pool.store, policy)
    with running_server(tmp_path / "home", {"MEME_MODELS_MODEL": str(model)}) as server:
        page = new_page(**DESKTOP)
        page.goto(server.url)
        started(page)
        expect(page.get_by_label("The guidelines")).to_have_text(MARKUP)
        assert not HATE_WORDING.search(page.locator("body").inner_text())
        captions = ("good morning", "back to the kitchen", "we belong")
        page.set_input_files(
            PICKER, [file(f"{at}.jpg", small_meme(words, at)) for at, words in enumerate(captions)]
        )
        expect(part(page, "tiles").locator("b")).to_have_text(
            ["! misogynistic", "? review", "✓ not misogynistic"]
        )
        expect(part(page, "verdict")).to_contain_text("Likely misogynistic")
        expect(part(page, "veil")).to_be_checked()
        assert [(row["kind"], row["strength"]) for row in downloaded_rows(page)][::2] == [
            ("stereotype", "mild"),
            ("", ""),
        ]

        decide(page, "r")
        part(page, "pool").click()
        expect(part(page, "pool-question")).to_have_text("Which of these are misogynistic?")
        click_afresh(page.get_by_role("button", name="All that I removed are misogynistic"))
        click_afresh(part(page, "pool-add"))
        expect(part(page, "pool-news")).to_have_text("1 saved in the pool.")
        expect(part(page, "tiles")).to_contain_text("seen before")
        assert not HATE_WORDING.search(page.locator("body").inner_text())
        click_afresh(page.get_by_role("button", name="See why"))
        expect(page.locator("#inspect-tab")).to_contain_text("pushes toward misogynistic")
        assert not HATE_WORDING.search(page.locator("body").inner_text())
