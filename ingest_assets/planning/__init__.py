"""What the outputs should be, which of them are stale, and building those."""
