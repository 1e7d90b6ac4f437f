"""Tables, apart from how they are printed."""
