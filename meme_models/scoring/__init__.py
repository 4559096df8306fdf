"""Encoders, heads, and the models as data."""
