"""The page: layout and wiring, one file a tab."""
