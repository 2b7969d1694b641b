"""What is landed: the inbox, the ledger, the landed copies, and the rules for changed files."""
