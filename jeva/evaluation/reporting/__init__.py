"""Showing saved results: terminal tables, plots, the glossary and the HTML page."""
