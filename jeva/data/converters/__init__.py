"""Converters from a data set's rows to records."""
