"""Event files in, a current training set out. docs/outputs.md lists the public Python surface."""
