"""Labelled sets, fitting, calibration and evaluation."""
