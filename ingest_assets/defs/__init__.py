"""Assets, checks, jobs and automation: the only code that knows Dagster."""
