"""Internal: explains a task's state from both the frontier and the index."""
