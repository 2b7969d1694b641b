"""What Dagster is told of a home, as plain values, so that the process which does the work need not import it."""
