"""The home and its lock, the partitions, and the commits that name them."""
