"""From bytes to rows: a reader for each format, as people save it."""
