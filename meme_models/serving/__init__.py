"""What lets the page take a crowd: limits, batches, and uploads that are never kept."""
