"""Readers of parallel text, for training corpora and translation memories alike."""
