"""Labelled sets: their layouts, label files, splits and duplicates."""
