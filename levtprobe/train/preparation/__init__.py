"""The steps of `prepare`, from a corpus to training data."""
