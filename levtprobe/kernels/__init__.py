"""Loops for the CPU that torch has no fast operator for. numba compiles them once, and caches the result."""
