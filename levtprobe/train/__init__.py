"""From a parallel corpus to a trained model."""
