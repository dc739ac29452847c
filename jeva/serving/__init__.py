"""The HTTP server behind `jeva serve`."""
