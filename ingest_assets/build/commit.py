"""The one way in which a partition is committed: stage it, check it, and publish it under the plan's fingerprint.

The update that holds the home then refreshes the catalog.
"""

import logging
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic

from ingest_assets.build.files import retype
from ingest_assets.build.leftovers import discard
from ingest_assets.build.update import Update
from ingest_assets.catalog.findings import fatal_findings, unused_sections
from ingest_assets.core.phrases import counted, listed, spans
from ingest_assets.errors import Message, Problem, framed
from ingest_assets.planning.output import DailyOutput, Key, Needs, Output
from ingest_assets.planning.selection import Selection, needs_message
from ingest_assets.storage.publishing import publish

log = logging.getLogger(__name__)


@dataclass
class Outcome(Generic[Key]):
    """What became of the partitions asked for. One that should not exist is in none of these."""

    built: list[Key] = field(default_factory=list)
    skipped: list[Key] = field(default_factory=list)  # they were current
    violations: dict[Key, Message] = field(default_factory=dict)  # of the blocking check
    errors: dict[Key, Message] = field(default_factory=dict)
    problems: list[Message] = field(default_factory=list)  # those two as lines, with any of the output's caches
    cache_violations: dict[str, list[Message]] = field(default_factory=dict)  # by the check of each cache that it reads


def commit(update: Update, output: Output[Key], keys: Collection[Key], selection: Selection) -> Outcome[Key]:
    """Builds the stale ones of these partitions, or all if the selection says so. One's failure spares the others."""
    with update.step():
        # A single asset may be launched from the UI after the settings changed or the warehouse was deleted.
        retype(update)
        settings = update.home.settings
        read = _commit_caches(update, output.caches(settings), selection.force and bool(keys))
        # A cache with a blocking check guards the outputs that read it. Any other only makes them quicker.
        checked = {cache.blocking_check.name: made for cache, made in read.items() if cache.blocking_check}
        if guarding := [problem for made in checked.values() for problem in made.problems]:
            outcome = Outcome(errors=dict.fromkeys(keys, guarding[0]))
        else:
            outcome = _commit(update, output, keys, selection.overwrites(settings, output))
        outcome.cache_violations = {check: list(made.violations.values()) for check, made in checked.items()}
        fed_caches = [cache for cache in update.plan.outputs if cache.is_cache and output in cache.parents(settings)]
        fed = _commit_caches(update, fed_caches, force=False)
        outcome.problems += [problem for made in (read | fed).values() for problem in made.problems]
    update.report.errors += [problem for problem in outcome.problems if problem not in update.report.errors]
    return outcome


def catch_up(update: Update, output: Output[Key], selection: Selection) -> Outcome[Key]:
    """Commits the selected partitions that can be built now. Those that wait for a parent are left."""
    with update.step():
        retype(update)
    keys = [key for key in selection.wanted(update.plan, output) if not update.plan[output].stale_needs(key)]
    return commit(update, output, keys, selection)


def end_catching_up(update: Update, selection: Selection) -> None:
    """Mends the caches that no step did, and names the days that need days which were not selected, and `fail_on`."""
    plan, update.is_whole_run = update.plan, True
    update.report.warnings += [*update.inbox.warnings, *unused_sections(plan)]
    if not update.report.errors:
        mended = _commit_caches(update, [cache for cache in plan.outputs if cache.is_cache], force=False)
        update.report.errors += [problem for made in mended.values() for problem in made.problems]
    # What failed has said so itself.
    for output in () if update.report.errors else plan.daily:
        blocked = {day: needs for day in selection.wanted(plan, output) if (needs := plan[output].stale_needs(day))}
        if blocked:
            needed: Needs = defaultdict(list)
            for parent, days in (item for needs in blocked.values() for item in needs.items()):
                needed[parent] += days
            update.report.errors.append(f"{output.name}, {spans(blocked)}: {needs_message(needed)}")
    update.report.errors += fatal_findings(plan)


def _commit(update: Update, output: Output[Key], keys: Collection[Key], overwrite: bool) -> Outcome[Key]:
    started, home, partitions = time.monotonic(), update.home, update.plan[output]
    outcome: Outcome[Key] = Outcome()
    ready = []
    for key in sorted(keys):
        if untyped := output.untyped_files(update.plan, key):
            cause = untyped[0].version.failure
            outcome.errors[key] = f"{untyped[0].path}: can't be typed again: {cause}; mend that, or `retract` the file"
        elif key not in partitions.expected:
            discard(update.plan, output, key)
        elif partitions.current(key) and not overwrite:
            outcome.skipped.append(key)
        elif stale := partitions.stale_needs(key):
            outcome.errors[key] = needs_message(stale)
        else:
            ready.append(key)

    for key, staged in output.stage(update.plan, update.engine, ready) if ready else ():
        if isinstance(staged, Problem):
            outcome.errors[key] = staged
        elif staged.violation:
            outcome.violations[key] = staged.violation
            # Where a forced rebuild fails its check, what is published can't be trusted either.
            discard(update.plan, output, key)
        else:
            partitions.published.pop(key, None)
            partitions.published[key] = publish(home, staged, output.partition(home, key), partitions.expected[key])
            update.report.built.setdefault(output.name, set()).add(key)
            outcome.built.append(key)
    if outcome.built:
        log.info(
            "%s: %s in %.1f s",
            output.name,
            counted(len(outcome.built), output.partition_noun),
            time.monotonic() - started,
        )

    keys_by_problem: dict[Message, list[Any]] = defaultdict(list)
    for key, problem in sorted({**outcome.violations, **outcome.errors}.items()):
        keys_by_problem[problem].append(key)
    name_keys = spans if isinstance(output, DailyOutput) else listed
    outcome.problems = [framed(f"{output.name}, {name_keys(keys)}: ", each) for each, keys in keys_by_problem.items()]
    return outcome


def _commit_caches(update: Update, caches: Iterable[Output[Any]], force: bool) -> dict[Output[Any], Outcome[Any]]:
    """Builds what is stale and can be built. A cache is also rebuilt whenever what it copies was."""
    outcomes, built = {}, update.report.built
    for cache in caches:
        partitions = update.plan[cache]
        keys = [
            key
            for key in partitions.expected
            if key not in built.get(cache.name, ()) or not partitions.current(key)
            if force or not partitions.current(key) or _reads_any(cache.needs(update.plan, key), built)
            if not partitions.stale_needs(key)
        ]
        outcomes[cache] = _commit(update, cache, keys, overwrite=True)
    return outcomes


def _reads_any(needs: Needs, built: Mapping[str, set[Any]]) -> bool:
    return any(not built.get(parent.name, set()).isdisjoint(keys) for parent, keys in needs.items())
