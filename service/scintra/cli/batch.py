"""Run a recipe over files, with a progress bar and a closing summary."""

from collections import Counter, defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import Any, cast, get_args

import typer

from scintra.batch.output import remove_partial_files
from scintra.batch.planning import planned
from scintra.batch.report import Outcome, Report
from scintra.batch.run import run_batch
from scintra.batch.tasks import list_tasks
from scintra.cli.output import print_json, print_table, say
from scintra.config.recipe import Recipe
from scintra.system.progress import with_progress
from scintra.system.words import counted

_MAX_FILES_NAMED = 3  # in one note; --json lists them all


def run_and_report(
    source: Path, out: Path, recipe: Recipe, jobs: int | None, scheduler: str | None, as_json: bool
) -> None:
    tasks = planned(list_tasks(source, out), recipe)
    if scheduler:
        from scintra.batch.cluster import run_on_cluster

        running = run_on_cluster(tasks, recipe, scheduler)
    else:
        running = run_batch(tasks, recipe, jobs)
    reports = list(with_progress(running, len(tasks)))
    remove_partial_files(tasks, reports)
    totals = Counter(report.outcome for report in reports)
    summary = {outcome: totals[outcome] for outcome in get_args(Outcome)}
    if as_json:
        print_json({"summary": summary, "files": list(map(asdict, reports))})
    else:
        _show(reports, summary, out, only_denoised=not (recipe.thin or recipe.xray))
    if totals["refused"] or totals["failed"]:
        raise typer.Exit(1)


def _show(
    reports: list[Report], summary: dict[str, int], out: Path, *, only_denoised: bool
) -> None:
    for report in reports:
        if report.reason:
            say(f"{report.outcome}: {report.file}: {report.reason}")
    if any(report.reason for report in reports):
        say()
    results = [result for report in reports for result in report.results]
    series: defaultdict[str, list[Any]] = defaultdict(list)
    runs: defaultdict[str, list[Any]] = defaultdict(list)
    for result in results:
        if "counts_after" in result.facts:
            series[result.label].append(result.facts)
        elif result.facts:
            runs[result.label].append(result.facts["frames"])
    if series:
        rows = (
            (
                label,
                len(facts),
                *(sum(f[key] for f in facts) for key in ("counts_before", "counts_after")),
            )
            for label, facts in series.items()
        )
        print_table(("Result", "Files", "Counts before", "Counts after"), rows)
        say()
    if runs:
        totals = ((label, len(frames), sum(frames)) for label, frames in runs.items())
        print_table(("Result", "X-ray runs", "Frames"), totals)
        say()
    _show_notes(reports)
    outcomes = ", ".join(f"{count:,} {outcome}" for outcome, count in summary.items() if count)
    if only_denoised:
        outcomes = outcomes.replace("reduced", "denoised")
    say(f"{counted(len(reports), 'file')}: {outcomes or 'nothing to do'}.")
    if partly := sum(report.outcome == "refused" for report in reports if report.results):
        say(f"{counted(partly, 'refused file')} gave some of the results that were asked for.")
    if results:
        already_there = sum(result.already_there for result in results)
        say(
            f"Results are in {out}"
            + (f"; {already_there:,} were there already." if already_there else ".")
        )
    if replaced := sum(result.replaced for result in results):
        say(f"Replaced {counted(replaced, 'earlier result')} of the same scans.")


def _show_notes(reports: list[Report]) -> None:
    files: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for report in reports:
        for result in report.results:
            for note in cast(list[str], result.facts.get("notes", [])):
                files[result.label, note].append(report.file)
    for (label, note), names in files.items():
        which = ", ".join(names) if len(names) <= _MAX_FILES_NAMED else counted(len(names), "file")
        say(f"{label}, {which}: {note}")
    if files:
        say()
