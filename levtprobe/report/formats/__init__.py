"""Markdown, LaTeX, HTML, the terminal, JSON and CSV."""
