"""Getting just the region and years that a run needs from its data providers."""
