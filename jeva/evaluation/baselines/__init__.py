"""Systems that a model is compared with."""
