"""Training, calibrating and sharing models."""
