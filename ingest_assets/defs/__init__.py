"""Assets, checks, jobs, the sensor and the schedule: the only code that knows Dagster."""

import warnings

import dagster as dg

# Single-run backfills are in beta. That is ours to watch, and nothing that a user can act on.
warnings.filterwarnings("ignore", category=dg.BetaWarning)
