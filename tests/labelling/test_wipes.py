"""What was promised survives a wiped disk."""

from itertools import permutations

import pytest

from meme_models.labelling.actions.annotator import AnnotatorActions
from meme_models.labelling.actions.service import Tokens
from meme_models.labelling.consensus.results import read_results
from meme_models.labelling.sync.saver import SaveSchedule
from tests.labelling.support import (
    DATASET,
    NO_LIMITS,
    OWNER,
    Annotator,
    add_files,
    add_memes,
    entry,
    managing,
    open_service,
    sync,
    text_ever_in,
    wait_until,
    with_reposts,
)

FILES = ORIGINAL, REPOST, _ = with_reposts(0)
ONLY_EARLY_SAVES = NO_LIMITS._replace(schedule=SaveSchedule(interval=3600, flush=120))


def resend(service, account, *outbox):
    return [receipt["status"] for receipt in AnnotatorActions(service).submit(account, outbox)]


def notes_in(service):
    return [[vote.note for vote in result.votes] for result in read_results(service.store)]


@pytest.fixture
def running(instance):
    """It has saved Ann's vote, and will save nothing more unless it is urgent."""
    service = instance(limits=ONLY_EARLY_SAVES)
    add_memes(service.store, [0])
    ann = Annotator(service, "ann")
    ann.vote(note="forget me")
    service.start()
    wait_until(lambda: not service.pool.count_unsynced())
    yield service, ann
    service.stop()


def test_a_withdrawal_is_saved_at_once_with_no_browser_to_resend_it(running, hub):
    service, ann = running
    ann.annotating.withdraw(ann.account)
    wait_until(lambda: not service.pool.count_unsynced(), 30)
    assert "forget me" not in text_ever_in(hub.repo(DATASET))


def test_a_new_topic_to_avoid_is_saved_at_once(running, instance):
    service, ann = running
    ann.annotating.set_preferences(ann.account, avoid=["race"])
    wait_until(lambda: not service.pool.count_unsynced(), 30)
    assert AnnotatorActions(instance()).me(ann.account)["preferences"]["avoid"] == ("race",)


def test_any_page_that_shows_an_unsaved_choice_can_restore_it(instance):
    ann = Annotator(instance(), "ann")
    ann.annotating.set_preferences(ann.account, avoid=["race"], blur=False)
    shown, wiped = ann.annotating.me(ann.account), instance()
    assert resend(wiped, OWNER, *shown["unsaved"]) == ["refused"] * 3
    assert resend(wiped, ann.account, *shown["unsaved"]) == ["pending"] * 3
    sync(wiped)
    assert resend(wiped, ann.account, *shown["unsaved"]) == ["saved"] * 3
    assert AnnotatorActions(instance()).me(ann.account) == shown | {"unsaved": []}


def test_an_old_lease_does_not_override_a_later_choice(instance):
    first = instance()
    add_memes(first.store, [0])
    sync(first)
    ann, stale = Annotator(first, "ann"), Annotator(instance(), "ann")
    ann.annotating.set_preferences(ann.account, avoid=["race"])
    vote, wiped = entry(stale.cards()[0]), instance()
    resend(wiped, ann.account, vote, *ann.annotating.me(ann.account)["unsaved"])
    assert AnnotatorActions(wiped).me(ann.account)["preferences"]["avoid"] == ("race",)


def test_a_vote_made_after_a_lost_withdrawal_restores_it(instance):
    first = instance()
    add_memes(first.store, [0])
    ann = Annotator(first, "ann")
    ann.vote(note="before")
    sync(first)
    ann.annotating.withdraw(ann.account)
    vote, wiped = entry(Annotator(first, "ann").cards()[0], note="after"), instance()
    resend(wiped, ann.account, vote)
    assert "before" not in str(wiped.store.log.of_meme(wiped.store.memes.ids()[0]))
    assert (notes_in(wiped), AnnotatorActions(wiped).me(ann.account)["stage"]) == ([["after"]], "ready")


def test_no_meme_is_dealt_on_a_topic_that_the_page_shows_as_avoided(service):
    add_memes(service.store, [0], keyword="racist")
    ann = Annotator(service, "ann")
    assert not ann.annotating.next_cards(ann.account, avoid=["race"])["cards"]
    assert ann.cards()


def test_the_owner_is_not_told_of_a_withdrawal_that_a_wipe_could_undo(instance):
    service = instance()
    ann = Annotator(service, "ann")
    managing(service).block(ann.id, False)
    sync(service)
    ann.annotating.withdraw(ann.account)

    def standing():
        (row,) = managing(service).overview()["people"]
        return row["withdrawn"], row["withdrawing"]

    assert standing() == (False, True)
    sync(service)
    assert standing() == (True, False)


@pytest.fixture(scope="module")
def lost(tmp_path_factory):
    """What browsers hold of a meme that was never saved: Ann's vote, then a ruling and a takedown."""
    service = open_service(tmp_path_factory.mktemp("lost"))
    assert add_files(service.pool, *FILES).merged == 2
    # Tokens are good for one dataset.
    service.tokens = Tokens(service.key, DATASET)
    ann = Annotator(service, "ann")
    card, owner = ann.cards()[0], managing(service)
    vote = entry(card, note="early")
    return ann.account, vote, owner.rule(card["meme"], "hateful"), owner.take_down(card["meme"])


@pytest.mark.parametrize("resent_after", [0, 1, 3])
@pytest.mark.parametrize("order", list(permutations(range(3)))[1::2])
def test_a_lost_memes_votes_count_whichever_of_its_files_comes_first(instance, lost, order, resent_after):
    ann, vote, ruling, _ = lost
    wiped, files = instance(), [FILES[at] for at in order]
    add_files(wiped.pool, *files[:resent_after])
    resend(wiped, ann, vote)
    resend(wiped, OWNER, ruling)
    sync(wiped)
    add_files(wiped.pool, *files[resent_after:])
    sync(wiped)
    for service in (wiped, instance()):
        (result,) = read_results(service.store)
        assert [(one.meme, one.note) for one in result.votes] == [(result.meme, "early")]
        assert (result.ruling.label, service.store.memes.ids()) == ("hateful", [result.meme])
        assert resend(service, ann, vote) + resend(service, OWNER, ruling) == ["saved"] * 2
        assert managing(service).saving()["lost"] == 0


def test_a_ruling_alone_follows_its_file(instance, lost):
    wiped = instance()
    add_files(wiped.pool, REPOST, ORIGINAL)
    resend(wiped, OWNER, lost[2])
    assert [result.ruling.label for result in read_results(wiped.store)] == ["hateful"]


def test_a_vote_that_followed_its_file_is_pending_until_that_is_saved_and_counts_once(instance, lost):
    account, vote, *_ = lost
    wiped = instance()
    add_files(wiped.pool, REPOST)
    assert resend(wiped, account, vote) == ["stranded"]
    Annotator(wiped, "ann").vote(note="late")
    sync(wiped)
    add_files(wiped.pool, ORIGINAL)
    assert (resend(wiped, account, vote), notes_in(wiped)) == (["pending"], [["late"]])
    assert wiped.store.memes.count_votes_by(wiped.pseudonym(account)) == 1


def test_a_takedown_erases_the_votes_that_followed_a_file(instance, lost, hub):
    ann, vote, *_ = lost
    wiped = instance()
    add_files(wiped.pool, REPOST, ORIGINAL)
    resend(wiped, ann, vote)
    sync(wiped)
    managing(wiped).take_down(*wiped.store.memes.ids())
    sync(wiped)
    assert "early" not in text_ever_in(hub.repo(DATASET))
    assert resend(instance(), ann, vote) == ["erased"]


@pytest.mark.parametrize("files", [(REPOST,), (REPOST, ORIGINAL)], ids=["a repost", "both"])
def test_a_resent_takedown_takes_a_repost_that_was_saved_meanwhile(instance, lost, files):
    wiped = instance()
    add_files(wiped.pool, *files)
    sync(wiped)
    resend(wiped, OWNER, lost[3])
    sync(wiped)
    assert not instance().store.memes.ids()


def test_the_votes_of_a_lost_file_go_when_it_is_refused_as_taken_down(instance, lost):
    ann, vote, *_ = lost
    wiped = instance()
    add_files(wiped.pool, REPOST)
    resend(wiped, ann, vote)
    managing(wiped).take_down(*wiped.store.memes.ids())
    assert add_files(wiped.pool, ORIGINAL).skipped
    assert (resend(wiped, ann, vote), managing(wiped).saving()["lost"]) == (["erased"], 0)


def test_unticking_a_topic_counts_on_a_server_that_has_lost_the_tick(instance):
    ann = Annotator(instance(), "ann")
    ann.annotating.set_preferences(ann.account, avoid=["race"])
    wiped = instance()
    again = Annotator(wiped, "ann")
    again.annotating.set_preferences(ann.account, avoid=[])
    resend(wiped, ann.account, *ann.annotating.me(ann.account)["unsaved"])
    assert again.annotating.me(ann.account)["preferences"]["avoid"] == ()
