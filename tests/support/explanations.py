"""Compare a verdict's reason with its explanation, as a reader would. The tests and a benchmark share it."""


def contradiction(explanation):
    """Say how the reason disagrees with the chart or the sentence above it, or give None."""
    reason, summary, shares = explanation.scored["reason"], explanation.summary, explanation.shares
    longest = max(shares.parts, key=shares.parts.get)
    if "the words carry" in reason:
        agrees = longest == "text" and summary.startswith("The words drive this score up")
    elif "the picture carries" in reason:
        agrees = longest == "picture" and summary.startswith("The picture drives this score up")
    elif "together" in reason:
        agrees = max(shares.alone.values()) < shares.logit - 0.5 and "little" not in summary
    else:
        agrees = True
    if "the picture adds little" in summary:
        agrees &= abs(shares.picture) <= max(0.25, abs(shares.text) / 4)
    return None if agrees else f"{reason} | {summary} | {shares.parts}"
