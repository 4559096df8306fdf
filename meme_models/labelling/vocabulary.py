"""The answers that an annotator can give: stored name -> the words on the page."""

HATEFUL = "hateful"
NOT_HATEFUL = "not-hateful"
UNSURE = "unsure"
SKIP = "skip"

CLASSES = (NOT_HATEFUL, HATEFUL)
LABELS = {HATEFUL: "Hateful", NOT_HATEFUL: "Not hateful", UNSURE: "Unsure", SKIP: "Skip"}

MODALITIES = {"picture": "The picture", "text": "The words", "both": "Only both together"}
MEME_TYPES = {"traditional": "Picture with a caption", "text": "Plain text", "screenshot": "Screenshot"}
SKIP_REASONS = {"not-a-meme": "Not a meme", "unreadable": "I cannot read it"}
REPORT_REASONS = {"illegal": "It may be illegal", "personal": "It exposes a private person"}
