"""Showing saved results: terminal tables, plots and the HTML page."""
