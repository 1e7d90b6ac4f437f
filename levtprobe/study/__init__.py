"""Running probes: the test set, the systems, the plan and the runner."""
