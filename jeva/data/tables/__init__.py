"""From a table's rows to records: its columns, labels, options and questions."""
