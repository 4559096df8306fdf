"""The HTTP endpoints behind the Label and Manage tabs."""
