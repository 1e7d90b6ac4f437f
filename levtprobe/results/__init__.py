"""Per-sentence measurements, the statistics that are computed from them, and their store."""
