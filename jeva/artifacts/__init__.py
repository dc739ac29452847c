"""What is on disk: exports, run checkpoints and the authors' layout."""
