"""The thin stage: make a series from a raw scan for each level and replicate."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace

from scintra import thinning
from scintra.config.recipe import Recipe, Thin
from scintra.dicom.derive import provenance
from scintra.dicom.derive.derived import Derivation, derive, series_digits
from scintra.dicom.derive.exposure import exposure_notes, with_activity
from scintra.dicom.derive.series_labels import LESS_TIME
from scintra.dicom.derive.views import with_every_nth_view
from scintra.dicom.nm.acquisition import Acquisition
from scintra.errors import RefusedError
from scintra.pipeline.known_protocol import known_protocol
from scintra.pipeline.levels import Level, levels_of_kept_views
from scintra.pipeline.result import Result
from scintra.protocols.targets import Target
from scintra.thinning.counts import Counts
from scintra.thinning.draws import thin_several

_FROM_TABLE = "The real activity was taken from a table of patients, as the header had none."
_IN_FILE_NAMES = {"%": "", " part ": "-part", " #": "-r", "/": "-per-", "table ": "-table-"}


def thinned(scan: Acquisition, recipe: Recipe, thin: Thin) -> Iterator[tuple[Result, Acquisition]]:
    """Yield each result, together with its Acquisition for the denoise stage.

    If the scan can't give some of the levels, the others are made before it is refused. That is
    not possible in a nested or split draw, where the levels depend on each other.
    """
    counts_before, scan = scan.statistics.total, with_every_nth_view(scan, thin.view_step)
    known = known_protocol(scan, thin.patients) if thin.targets or thin.patients else None
    asked = levels_of_kept_views(scan, thin, known)
    refusal = "; ".join(dict.fromkeys(level.refusal for level in asked if level.refusal))
    if refusal and thin.draw != "independent":
        raise RefusedError(refusal)
    levels = sorted((level for level in asked if not level.refusal), key=_kept, reverse=True)
    added_mbq = known.table_activity_mbq if known else None
    if added_mbq:
        scan = with_activity(scan, added_mbq)
    if known:
        scan = replace(scan, source=replace(scan.source, notes=(*scan.source.notes, *known.notes)))
    for replicate in range(1, thin.replicates + 1):
        seed = f"{scan.source.sop_uid} {thin.seed} {replicate}"
        draws = thin_several(scan.counts, list(map(_kept, levels)), draw=thin.draw, seed=seed)
        for index in range(len(levels)):
            draw = _Draw(recipe, thin, levels[: index + 1], replicate, added_mbq, counts_before)
            yield draw.result(scan, next(draws))
    if refusal:
        raise RefusedError(refusal)


def _kept(level: Level) -> float:
    assert level.fraction is not None
    return level.fraction


@dataclass(frozen=True)
class _Draw:
    """One of a recipe's thinned series."""

    recipe: Recipe
    thin: Thin
    levels: list[Level]  # those that were drawn before it, and then its own
    replicate: int  # from 1
    table_activity_mbq: float | None
    counts_before: int  # in all views

    @property
    def level(self) -> Level:
        return self.levels[-1]

    @property
    def is_percentage(self) -> bool:
        return not (self.thin.target_counts or isinstance(self.level.amount, Target))

    def result(self, scan: Acquisition, counts: Counts) -> tuple[Result, Acquisition]:
        derivation, amount = self.derivation(scan), self.level.amount
        thinned_scan = derive(scan, counts, derivation)
        facts: dict[str, object] = {
            "method": derivation.versions,
            "fraction": self.level.fraction,
            "simulate": self.level.simulate,
            "seed": self.thin.seed,
            "replicate": self.replicate,
            "counts_before": self.counts_before,
            "counts_after": thinned_scan.statistics.total,
            "dispersion": scan.dispersion,
        }
        if isinstance(amount, Target):
            facts["target"] = amount.label
        if self.thin.view_step > 1:
            facts["view_step"] = self.thin.view_step
        return Result(thinned_scan.source, derivation.label, self.file_tag, facts), thinned_scan

    @property
    def size(self) -> str:
        """The amount as the user gave it, with the numbers of the part and replicate if needed."""
        amount = self.level.amount
        size = self.thin.size_of(amount)
        if self.thin.amounts.count(amount) > 1:
            size += f" part {sum(level.amount == amount for level in self.levels)}"
        return size + (f" #{self.replicate}" if self.replicate > 1 else "")

    @property
    def file_tag(self) -> str:
        thin, recipe, amount = self.thin, self.recipe, self.level.amount
        size = self.size
        for label_part, tag_part in _IN_FILE_NAMES.items():
            size = size.replace(label_part, tag_part)
        words = [
            f"sim{size}",
            thin.target_counts and "counts",
            isinstance(amount, Target) and amount.unit == "counts" and "photopeak",
            thin.view_step > 1 and f"step{thin.view_step}",
            thin.draw != "independent" and thin.draw,
            self.level.simulate == "time" and "time",
            thin.seed and f"seed{thin.seed}",
            recipe.study == "same" and "same-study",
        ]
        return "-".join(word for word in words if word)

    def derivation(self, scan: Acquisition) -> Derivation:
        thin, recipe = self.thin, self.recipe
        simulate, fraction = self.level.simulate, _kept(self.level)
        shared_settings: list[object] = [
            thinning.VERSION,
            thin.draw,
            thin.seed,
            simulate,
            recipe.study,
            recipe.label,
        ]
        if thin.view_step > 1 or self.table_activity_mbq:
            shared_settings.append([thin.view_step, self.table_activity_mbq])
        # In a nested or split draw, each result also depends on those drawn before it.
        amounts = list(map(_in_uids, self.levels[-1 if thin.draw == "independent" else 0 :]))
        number_prefix = max(round(fraction * 100), 1) if self.is_percentage else 101
        digits = series_digits(
            scan.source.dataset, json.dumps([shared_settings, amounts]), self.replicate
        )
        less_time = LESS_TIME if simulate == "time" else ""
        return Derivation(
            settings=json.dumps([shared_settings, self.is_percentage, amounts, self.replicate]),
            label=f"{recipe.label} {self.size}{less_time}{thin.views_label}",
            notes=(*self._notes(scan), *scan.notes),
            description=provenance.described(self._description(scan)),
            steps=(provenance.THINNED,),
            versions=f"thinning {thinning.VERSION}",
            same_study=recipe.study == "same",
            fraction=fraction,
            simulate=simulate,
            series_number=number_prefix * 10_000 + digits,
        )

    @property
    def only_leaves_out_views(self) -> bool:
        return self.thin.view_step > 1 and self.level.fraction == 1

    def _notes(self, scan: Acquisition) -> Iterator[str]:
        if not self.only_leaves_out_views:
            yield from exposure_notes(scan.source.dataset, self.level.simulate, _kept(self.level))
        if self.thin.view_step > 1:
            yield f"Only 1 view in {self.thin.view_step} was kept."
        if self.table_activity_mbq:
            yield _FROM_TABLE

    def _description(self, scan: Acquisition) -> str:
        thin, level = self.thin, self.level
        noise = "too few counts to measure" if scan.dispersion is None else scan.dispersion
        parts = [
            "simulated "
            + ("fewer views" if self.only_leaves_out_views else f"reduced {level.simulate}"),
            isinstance(level.amount, Target) and f"target {level.amount.label}",
            f"binomial thinning version {thinning.VERSION}, fraction {level.fraction:.10g}, "
            f"seed {thin.seed}, {thin.draw} draw, replicate {self.replicate}",
            f"source dispersion {noise}",
        ]
        return "; ".join(part for part in parts if part)


def _in_uids(level: Level) -> object:
    """A level, as the UID of its series depends on it.

    The fraction for an activity depends on tables that users edit, and each edit gives a new
    series. Other fractions are left out, as they may differ between the objects of one series.
    """
    target = level.amount
    if not isinstance(target, Target):
        return target
    return [target.label, level.fraction] if target.simulates == "activity" else target.label
