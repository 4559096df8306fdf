"""Check each of the papers' claims against a study's results."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from meme_models.evaluation.metrics import Estimate
from meme_models.models.meme_type import TYPES
from meme_models.study.comparison import OCR, TRUE, difference
from meme_models.study.contenders import PROBE
from meme_models.study.inputs import Figures
from meme_models.study.parts.synthetic import drops_on_real_sets

HELD, IN_PART, FAILED, UNCLEAR, UNTESTED = "Held", "In part", "Did not hold", "Unclear", "Not tested"
RULE = (
    "Each finding is put as one or more gaps, which are above zero if the paper is right. "
    f"{HELD}: the 95% interval of every gap is above zero. {IN_PART}: some are. "
    f"{FAILED}: none is, and at least one is wholly below zero. "
    f"{UNCLEAR}: every interval takes in zero, so these memes cannot tell."
)
_PIXELS, _WILD = "Hate Speech in Pixels (Sabat et al., 2019)", "Memes in the Wild (Kirk et al., 2021)"


@dataclass(frozen=True)
class Chart:
    """Figures of one measure, by label. The claim says that the first should be the highest."""

    measure: str
    values: Mapping[str, float]
    number_format: str = ".2f"

    @property
    def bars(self) -> list[tuple[str, float, str]]:
        """List each figure's label, its value, and its value as text."""
        return [(label, value, format(value, self.number_format)) for label, value in self.values.items()]

    def __str__(self) -> str:
        return f"{self.measure}: {', '.join(f'{label} {text}' for label, _, text in self.bars)}"


# Our figures, and the gaps by name.
Evidence = tuple[list[Chart], dict[str, Estimate]]
Check = Callable[[Figures], Evidence | None]


@dataclass(frozen=True)
class Claim:
    paper: str
    words: str
    theirs: Chart
    part: str
    evidence: Check


@dataclass(frozen=True)
class Finding:
    """One claim with its verdict, our own figures, and the gaps that decided it."""

    claim: Claim
    verdict: str
    ours: Sequence[Chart]
    gaps: Mapping[str, Estimate]
    from_earlier_run: bool


_CLAIMS: list[Claim] = []
_PIXELS_ACCURACY = {"Picture only": 0.830, "Text only": 0.761}


def verdict(gaps: Sequence[Estimate]) -> str:
    """Say whether a claim held, from the intervals of gaps that are above zero if it is right."""
    if not gaps:
        return UNTESTED
    if any(above := [gap["low"] > 0 for gap in gaps]):
        return HELD if all(above) else IN_PART
    return FAILED if any(gap["high"] < 0 for gap in gaps) else UNCLEAR


def findings(results: Mapping[str, Figures]) -> list[Finding]:
    """Judge each of the papers' claims by a study's results."""
    found = []
    for claim in _CLAIMS:
        figures = results[claim.part]
        ours, gaps = (figures["status"] == "done" and claim.evidence(figures)) or ([], {})
        kept = bool(gaps and figures["kept"])
        found.append(Finding(claim, verdict(list(gaps.values())), ours, gaps, kept))
    return found


def _claim(paper: str, words: str, theirs: Chart, part: str) -> Callable[[Check], Check]:
    """Register a paper's claim, to be checked by the decorated function on the figures of one part."""

    def register(check: Check) -> Check:
        _CLAIMS.append(Claim(paper, words, theirs, part, check))
        return check

    return register


def _chart(measure: str, estimates: Mapping[str, Estimate], number_format: str = ".2f") -> Chart:
    """Chart the estimates' values."""
    return Chart(measure, {label: got["value"] for label, got in estimates.items()}, number_format)


def _by_kind(synthetic: str, by_set: Mapping[str, Estimate]) -> dict[str, Estimate]:
    """Label each set's estimate as synthetic or real, with the synthetic one first."""
    real = {f"{name} (real)": got for name, got in by_set.items() if name != synthetic}
    return {f"{synthetic} (synthetic)": by_set[synthetic], **real}


def _ablation_areas(figures: Figures) -> dict[str, Estimate]:
    """Return the AUROC of each input of the ablation. Format 1 has it only with an interval over seeds."""
    runs = figures["recipes"]["Our recipe"]
    return figures.get("auroc_of_seeds_averaged") or {inputs: got["auroc"] for inputs, got in runs.items()}


def _ablation_gap(figures: Figures, key: str, one: str, other: str) -> dict[str, Estimate]:
    """Return the named gap between two inputs. Format 1 stored only one, so others are worked out."""
    name, areas = f"{one}, less {other.lower()}", _ablation_areas(figures)
    if key in figures:
        return {name: figures[key]}
    return {f"{name} (interval over seeds, not memes)": difference(areas[one], areas[other])}


@_claim(
    _PIXELS,
    "Picture and text together beat either alone",
    Chart("Accuracy", {"Both": 0.833, **_PIXELS_ACCURACY}, ".3f"),
    "ablation",
)
def _both_beat_either(figures: Figures) -> Evidence:
    """Gather the AUROC by which picture and text together beat each one alone."""
    got = _ablation_areas(figures)
    chart = _chart("AUROC", {inputs: got[inputs] for inputs in ("Both", "Picture only", "Text only")})
    by_text = _ablation_gap(figures, "auroc_gained_by_text", "Both", "Picture only")
    return [chart], by_text | _ablation_gap(figures, "auroc_gained_by_picture", "Both", "Text only")


@_claim(
    _PIXELS, "The picture tells more than the text", Chart("Accuracy", _PIXELS_ACCURACY, ".3f"), "ablation"
)
def _picture_beats_text(figures: Figures) -> Evidence:
    """Gather the AUROC by which the picture alone beats the text alone."""
    got = _ablation_areas(figures)
    chart = _chart("AUROC", {inputs: got[inputs] for inputs in ("Picture only", "Text only")})
    return [chart], _ablation_gap(figures, "picture_ahead_of_text", "Picture only", "Text only")


@_claim(
    _WILD,
    "Models taught on synthetic memes fall on real ones",
    Chart("F1 of Late Fusion", {"Facebook (synthetic)": 0.471, "Pinterest (real)": 0.377}, ".3f"),
    "synthetic",
)
def _models_fall(figures: Figures) -> Evidence | None:
    """Gather how much F1 and AUROC the paper's two models lose from synthetic memes to real ones.

    F1, the paper's measure, also falls when a threshold stops fitting.
    """
    models, measures = ("Late Fusion", "Concat BERT"), {"F1": "f1", "AUROC": "auroc"}
    if not (real := list(figures["probe_ahead_by"])):
        return None
    got, source = figures["models"][models[0]], figures["synthetic"]
    charts = [
        _chart(f"{name} of {models[0]}", _by_kind(source, {data: got[data][key] for data in (source, *real)}))
        for name, key in measures.items()
    ]
    return charts, {
        f"{name} of {model}: synthetic, less {data}": fall
        for name, key in measures.items()
        for model in models
        for data, fall in drops_on_real_sets(figures, model, key).items()
    }


@_claim(
    _WILD,
    "The CLIP probe carries over best",
    Chart("F1 on Pinterest", {PROBE: 0.569, "CLIP zero-shot (best other)": 0.543}, ".3f"),
    "synthetic",
)
def _probe_is_best(figures: Figures) -> Evidence | None:
    """Gather the CLIP probe's lead in AUROC over the best other model, on each real set."""
    models, leads = figures["models"], figures["probe_ahead_by"]
    if not leads:
        return None
    rivals = {name: min(gaps, key=lambda model: gaps[model]["value"]) for name, gaps in leads.items()}
    charts = [
        _chart(
            f"AUROC on {name}",
            {PROBE: models[PROBE][name]["auroc"], f"{rival} (best other)": models[rival][name]["auroc"]},
        )
        for name, rival in rivals.items()
    ]
    return charts, {
        f"The probe, less {rival}, on {name}": leads[name][rival] for name, rival in rivals.items()
    }


@_claim(
    _WILD,
    "OCR's mistakes cost a text model",
    Chart("F1 of Text BERT", {TRUE: 0.408, OCR: 0.320}, ".3f"),
    "models",
)
def _ocr_costs(figures: Figures) -> Evidence | None:
    """Gather the AUROC that Text BERT loses when it is given OCR's captions in place of the true ones."""
    if not figures["true_captions"]:
        return None
    true, read = (figures["models"]["Text BERT"][column]["auroc"] for column in (TRUE, OCR))
    name = "Text BERT: true captions, less OCR"
    charts = [_chart("AUROC of Text BERT", {TRUE: true, OCR: read})]
    if "lost_to_ocr" in figures:
        return charts, {name: figures["lost_to_ocr"]["Text BERT"]}
    return charts, {f"{name} (interval not paired, so too wide)": difference(true, read)}


@_claim(
    _WILD,
    "EasyOCR reads real memes better than Tesseract",
    Chart("Match, filtered", {"EasyOCR": 0.67, "Tesseract": 0.58}),
    "ocr",
)
def _easyocr_beats_tesseract(figures: Figures) -> Evidence | None:
    """Gather EasyOCR's lead over Tesseract in caption match, with and without the paper's filter."""
    if not {"easyocr", "tesseract"} <= figures["engines"].keys():
        return None
    engines = ("EasyOCR", "Tesseract")
    pinned = {engine: figures["filters"][engine.lower()]["pin"] for engine in engines}
    plain = {engine: figures["engines"][engine.lower()] for engine in engines}
    return [_chart("Match, filtered", pinned), _chart("Match, unfiltered", plain)], {
        "EasyOCR, less Tesseract, behind the paper's Pin filter": difference(*pinned.values()),
        "EasyOCR, less Tesseract, with no filter": difference(*plain.values()),
    }


@_claim(
    _WILD,
    "Real memes come in more forms",
    Chart("Traditional memes", {"Facebook (synthetic)": 0.956, "Pinterest (real)": 0.773}, ".0%"),
    "types",
)
def _real_memes_vary(figures: Figures) -> Evidence | None:
    """Gather how much commoner traditional memes are in the synthetic set than in each real one."""
    if not (synthetic := figures.get("synthetic")):
        return None
    shares = figures["shares"][TYPES[0]]
    return [_chart("Traditional memes", _by_kind(synthetic, shares), ".0%")], {
        f"Share of traditional memes: synthetic, less {name}": difference(shares[synthetic], got)
        for name, got in shares.items()
        if name != synthetic
    }
