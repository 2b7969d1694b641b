"""What each day looks like, and whether that is usual. `counts` measures actions, and `usual` gives the ranges."""
