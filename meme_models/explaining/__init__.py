"""What the picture, the words and their pairing each add to a score."""
