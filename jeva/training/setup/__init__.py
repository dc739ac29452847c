"""Before the first step: a recipe is read, its data loaded and checked, and its network built."""
