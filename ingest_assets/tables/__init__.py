"""CSV files that a README describes, as typed tables."""
