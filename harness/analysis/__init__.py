"""Questions about a model that need no suite and no baseline."""
