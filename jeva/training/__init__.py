"""Recipes, the training loop and everything that it calls."""
