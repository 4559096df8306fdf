"""Hear the speech in a clip. `voices` finds where someone speaks, and `whisper` writes it down."""
