"""Arrange lines of text: reading order, panels, posts, slides, and the passages that are judged."""
