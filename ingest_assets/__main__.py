"""`python -m ingest_assets` is the `ingest-assets` command."""

from ingest_assets.cli.main import main

main()
