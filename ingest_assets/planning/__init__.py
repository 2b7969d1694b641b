"""What an output is, what each should hold, and so what is stale. It names no output, and writes nothing."""
