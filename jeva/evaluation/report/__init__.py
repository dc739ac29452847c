"""Showing results: terminal tables, the summary table and the HTML page."""
