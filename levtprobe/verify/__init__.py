"""Comparing levtprobe with real fairseq, which runs in an environment of its own."""
