"""The command line: one file a verb, each importing torch only when it runs."""
