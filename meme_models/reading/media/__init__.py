"""Turn a file or an in-memory picture into frames."""
