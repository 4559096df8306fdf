"""Measuring models on labelled sets: metrics, comparisons and reports."""
