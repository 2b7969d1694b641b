"""Scanning the inbox, reading files, and the ledger of what was loaded."""
