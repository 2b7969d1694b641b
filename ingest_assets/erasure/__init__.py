"""Taking erased customers and expired days out of what can't be rebuilt. See docs/forgetting.md."""
