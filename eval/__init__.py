"""Benchmark suites, installed as jeva.presets.eval."""
