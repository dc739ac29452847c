"""File readers, data sources and the curriculum's batch plan."""
