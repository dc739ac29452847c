"""Accuracy, calibration, none detection and intervals, on plain arrays."""
