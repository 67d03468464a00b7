"""Internal: reads layered configuration, and builds what it describes."""
