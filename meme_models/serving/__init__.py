"""What lets the page take a crowd: limits, shared workers, and uploads that are never kept."""
