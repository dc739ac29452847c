"""Before a run: the dry run and the rehearsal."""
