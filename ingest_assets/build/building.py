"""The one way in which a partition is built: stage it, check it, and seal it under the plan's fingerprint."""

import logging
import time
from collections.abc import Collection
from typing import Any

from ingest_assets.build.report import Outcome
from ingest_assets.build.update import Update
from ingest_assets.core.phrases import counted
from ingest_assets.errors import Problem
from ingest_assets.planning.output import Output, outputs_of, stale_among
from ingest_assets.planning.plan import Key
from ingest_assets.planning.selection import Selection, needs_message

log = logging.getLogger(__name__)


def build(update: Update, output: Output[Key], selection: Selection) -> Outcome[Key]:
    """Builds the selected partitions, with the caches that they read and feed. One's failure spares the others."""
    plan = update.plan
    is_exact, overwrites = selection.keys is not None, selection.overwrites(plan.settings, output)
    keys = [key for key in selection.wanted(plan, output) if is_exact or not output.stale_needs(plan, key)]
    for cache in output.caches(plan.settings):
        build_cache(update, cache, selection.force and bool(keys))
    _build(update, output, keys, overwrites)
    for cache in () if selection.leaves_caches else outputs_of(plan):
        if cache.is_cache and output in cache.parents(plan.settings):
            build_cache(update, cache, force=False)
    return update.report.outcome(output)


def build_cache(update: Update, cache: Output[Any], force: bool) -> None:
    plan = update.plan
    keys = [key for key in (plan[cache].expected if force else plan[cache].stale) if not cache.stale_needs(plan, key)]
    _build(update, cache, keys, overwrite=force)


def _build(update: Update, output: Output[Key], keys: Collection[Key], overwrite: bool) -> None:
    started = time.monotonic()
    plan = update.plan
    partitions = update.plan[output]
    outcome: Outcome[Key] = update.report.outcome(output)
    ready, built = [], len(outcome.built)
    # Within one update nothing is tried twice.
    for key in sorted(set(keys) - {*outcome.errors, *outcome.violations}):
        if untyped := output.untyped_files(plan, key):
            cause = untyped[0].version.failure
            outcome.errors[key] = f"{untyped[0].path}: can't be typed again: {cause}; mend that, or `retract` the file"
        elif key not in partitions.expected or (key in outcome.built and partitions.current(key)):
            continue
        elif partitions.current(key) and not overwrite:
            outcome.skipped.append(key)
        elif stale := output.stale_needs(plan, key) or stale_among(plan, output.cache_needs(plan, key)):
            outcome.errors[key] = needs_message(stale)
        else:
            ready.append(key)
    for key, staged in output.stage(plan, update.engine, ready) if ready else ():
        if isinstance(staged, Problem):
            outcome.errors[key] = staged
        elif staged.violation:
            outcome.violations[key] = staged.violation
            # Where a forced rebuild fails its check, what was built before can't be trusted either.
            partitions.discard(key)
        else:
            partitions.add(key, staged)
            outcome.built.append(key)
    if ready and output.shapes_the_plan:
        plan.plan_again_after(output)
    if count := len(outcome.built) - built:
        log.info("%s: %s in %.1f s", output.name, counted(count, output.partition_noun), time.monotonic() - started)
    update.report.errors += [problem for problem in outcome.problems if problem not in update.report.errors]
