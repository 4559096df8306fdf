"""Work on text alone: word frequencies, plain spelling, and which language it is in."""
