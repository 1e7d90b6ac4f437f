"""Turning text into token ids and back, and checking users' text."""
