"""Learning active-layer thickness from features, and saying how wrong it may be."""
