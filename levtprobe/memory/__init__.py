"""Fuzzy retrieval from a translation memory."""
