"""From saved predictions to results."""
