"""What the scoring and the labelling endpoints share."""
