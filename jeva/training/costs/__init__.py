"""What a run costs in memory, arithmetic and time: from shapes, and from sampled steps."""
