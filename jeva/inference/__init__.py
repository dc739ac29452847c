"""Answering requests: the Jeva class, its option memory and its two runtimes."""
