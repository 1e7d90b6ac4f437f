"""Stored results as Markdown, LaTeX and HTML. Nothing here imports torch."""
