"""The parts of a study. Each module has `run(study) -> figures` and `section(figures) -> blocks`."""

# name: title
PARTS = {
    "ablation": "Picture, text or both",
    "models": "The papers' models, side by side",
    "transfer": "From one set to another",
    "ocr": "Reading the captions",
    "words": "What the captions say",
    "types": "Kinds of meme",
    "faces": "Faces",
    "fairness": "Fairness on HateCheck",
}
