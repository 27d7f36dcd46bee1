"""Words that must be the same wherever a result shows."""

SYNTHETIC = "SYNTHETIC DATA: no claim about real ground"
