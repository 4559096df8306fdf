"""Decide whether a meme is a copy of a known one."""
