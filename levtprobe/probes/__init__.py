"""The experiments. Each is one file in `experiments/`, and `registry.py` lists them."""
