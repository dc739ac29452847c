"""Several ranks: launching them, what they tell each other, and DeepSpeed."""
