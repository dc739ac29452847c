"""The top-level YAML and JSON folders, mounted here when the package is installed."""
