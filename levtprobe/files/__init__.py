"""Reading, writing and hashing files, and typed settings. Nothing here knows about translation."""
