"""Sources of seeds, and of pages that are already on disk."""
