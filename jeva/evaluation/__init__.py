"""Putting suites of questions to models and baselines, and reporting on their answers."""
