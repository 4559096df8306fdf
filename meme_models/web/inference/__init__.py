"""Load the served models, and run them for requests."""
