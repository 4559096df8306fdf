"""How the shipped `fusion` model is built from nothing, and adapted to new labels."""
