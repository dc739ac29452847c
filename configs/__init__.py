"""Run recipes, installed as jeva.presets.configs."""
