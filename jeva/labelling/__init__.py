"""Labelling rows with a teacher: which to ask about, asking each only once, and writing them out."""
