"""Scoring translations against references, with sacrebleu."""
