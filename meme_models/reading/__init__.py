"""File to picture to words with boxes, in reading order."""
