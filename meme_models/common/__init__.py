"""What every other folder may use: errors, settings, rate limits, safe file writing and the terminal."""
