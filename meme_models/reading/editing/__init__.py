"""Apply a person's edits of the caption to a meme's reading and pixels."""
