"""From what the sources list to loaded files: the ledger, the landed copies, and the rules for changed files."""
