"""Internal: runs a wired job, shows its progress and stops it cleanly."""
