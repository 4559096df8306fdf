"""The answers that can be given under any policy, and the keywords that give noisy labels for hate."""

UNSURE = "unsure"
SKIP = "skip"

# Stored name -> the words on the page.
ABSTENTIONS = {UNSURE: "Unsure", SKIP: "Skip"}
MEME_TYPES = {"traditional": "Picture with a caption", "text": "Plain text", "screenshot": "Screenshot"}
SKIP_REASONS = {"not-a-meme": "Not a meme", "unreadable": "I cannot read it"}
REPORT_REASONS = {"illegal": "It may be illegal", "personal": "It exposes a private person"}


_BENIGN = ("funny", "wholesome", "happy", "friendship", "cute", "phd", "student", "food", "exercise")
# The search words of Memes in the Wild (Kirk et al., 2021), without its slurs, and their noisy labels.
PRESETS = {
    "memes-in-the-wild": {
        **dict.fromkeys(("sexist", "offensive", "vulgar"), "hateful"),
        **dict.fromkeys(_BENIGN, "not-hateful"),
    }
}


def noisy_label_of(keyword: str | None) -> str | None:
    """Return the label that a preset gives to a search keyword, if any does."""
    word = " ".join(word for word in (keyword or "").casefold().split() if word not in ("meme", "memes"))
    return next((preset[word] for preset in PRESETS.values() if word in preset), None)
