"""Data sources, installed as jeva.presets.data_pipelines."""
