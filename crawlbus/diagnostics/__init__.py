"""Internal: answers that draw on both halves."""
