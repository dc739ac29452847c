"""DeepSpeed presets, installed as jeva.presets.train."""
