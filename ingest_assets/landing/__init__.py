"""Landing: from what a scan finds to loaded files in the ledger."""
