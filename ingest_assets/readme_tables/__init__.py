"""CSV files that a README describes: reading the README, typing the files, and the tables that they make."""
