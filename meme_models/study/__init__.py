"""The two papers' comparisons on any labelled memes, as one report."""
