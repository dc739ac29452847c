"""The experiments that suites are made of."""
