"""Models on disk: the native folder and fairseq's files."""
