"""Running on a cluster, and storing products safely."""
