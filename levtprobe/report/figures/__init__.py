"""Figures: their data, and drawing them."""
