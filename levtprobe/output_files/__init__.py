"""Reading the translations in another system's output file, whatever its format."""
