"""The thin stage: make a series from a raw scan for each fraction and replicate."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from scintra import thinning
from scintra.config.recipe import Recipe, Thin
from scintra.dicom.derive import provenance
from scintra.dicom.derive.derived import Derivation, derive, series_digits
from scintra.dicom.derive.exposure import exposure_notes
from scintra.dicom.derive.series_labels import LESS_TIME
from scintra.dicom.nm.acquisition import Acquisition
from scintra.dicom.nm.frames import holds_only_some_frames, target_counts_refusal
from scintra.errors import RefusedError
from scintra.pipeline.result import Result
from scintra.system.words import percent
from scintra.thinning.counts import Counts
from scintra.thinning.draws import thin_several


def thinned(scan: Acquisition, recipe: Recipe, thin: Thin) -> Iterator[tuple[Result, Acquisition]]:
    """Yield each result, together with its Acquisition for the denoise stage."""
    if thin.simulate == "time" and scan.type == "DYNAMIC":
        raise RefusedError(
            "a dynamic study can't simulate less time, since shorter frames would falsify its "
            "time axis; simulate less activity instead"
        )
    if not thin.fractions and holds_only_some_frames(
        scan.source.dataset, scan.type, len(scan.counts)
    ):
        raise RefusedError(
            target_counts_refusal(f"it holds only some frames of a {scan.type} acquisition")
        )
    fractions = _fractions(thin, scan.statistics.total)
    for replicate in range(1, thin.replicates + 1):
        seed = f"{scan.source.sop_uid} {thin.seed} {replicate}"
        draws = thin_several(scan.counts, fractions, draw=thin.draw, seed=seed)
        for index, fraction in enumerate(fractions):
            yield _Draw(recipe, thin, index, replicate, fraction).result(scan, next(draws))


def _fractions(thin: Thin, total: int) -> list[float]:
    if thin.fractions:
        return thin.amounts
    wanted = sum(thin.amounts) if thin.draw == "split" else max(thin.amounts)
    if wanted > total:
        raise RefusedError(f"it holds {total:,} counts, fewer than the {wanted:,} asked for")
    return [target / total for target in thin.amounts]


@dataclass(frozen=True)
class _Draw:
    """One of a recipe's thinned series."""

    recipe: Recipe
    thin: Thin
    index: int  # in thin.amounts
    replicate: int  # from 1
    fraction: float

    def result(self, scan: Acquisition, counts: Counts) -> tuple[Result, Acquisition]:
        derivation = self.derivation(scan)
        thinned_scan = derive(scan, counts, derivation)
        facts: dict[str, object] = {
            "method": derivation.versions,
            "fraction": self.fraction,
            "simulate": self.thin.simulate,
            "seed": self.thin.seed,
            "replicate": self.replicate,
            "counts_before": scan.statistics.total,
            "counts_after": thinned_scan.statistics.total,
            "dispersion": scan.dispersion,
        }
        return Result(thinned_scan.source, derivation.label, self.file_tag, facts), thinned_scan

    @property
    def size(self) -> str:
        """The amount as the user gave it, with the numbers of the part and replicate if needed."""
        amounts = self.thin.amounts
        amount = amounts[self.index]
        size = percent(amount) if self.thin.fractions else _short_count(int(amount))
        if amounts.count(amount) > 1:
            size += f" part {amounts[: self.index + 1].count(amount)}"
        return size + (f" #{self.replicate}" if self.replicate > 1 else "")

    @property
    def file_tag(self) -> str:
        thin, recipe = self.thin, self.recipe
        size = self.size.replace("%", "").replace(" part ", "-part").replace(" #", "-r")
        words = [
            f"sim{size}" if thin.fractions else f"sim{size}-counts",
            thin.draw != "independent" and thin.draw,
            thin.simulate == "time" and "time",
            thin.seed and f"seed{thin.seed}",
            recipe.study == "same" and "same-study",
        ]
        return "-".join(word for word in words if word)

    def derivation(self, scan: Acquisition) -> Derivation:
        thin, recipe = self.thin, self.recipe
        shared_settings = [
            thinning.VERSION,
            thin.draw,
            thin.seed,
            thin.simulate,
            recipe.study,
            recipe.label,
        ]
        # In a nested or split draw, each result also depends on those drawn before it.
        amounts = thin.amounts[0 if thin.draw != "independent" else self.index : self.index + 1]
        noise = "too few counts to measure" if scan.dispersion is None else scan.dispersion
        number_prefix = max(round(self.fraction * 100), 1) if thin.fractions else 101
        digits = series_digits(
            scan.source.dataset, json.dumps([shared_settings, amounts]), self.replicate
        )
        description = (
            f"simulated reduced {thin.simulate}; binomial thinning version {thinning.VERSION}, "
            f"fraction {self.fraction:.10g}, seed {thin.seed}, {thin.draw} draw, "
            f"replicate {self.replicate}; source dispersion {noise}"
        )
        return Derivation(
            settings=json.dumps([shared_settings, bool(thin.fractions), amounts, self.replicate]),
            label=f"{recipe.label} {self.size}{LESS_TIME if thin.simulate == 'time' else ''}",
            notes=(*exposure_notes(scan.source.dataset, thin.simulate, self.fraction), *scan.notes),
            description=provenance.described(description),
            steps=(provenance.THINNED,),
            versions=f"thinning {thinning.VERSION}",
            same_study=recipe.study == "same",
            fraction=self.fraction,
            simulate=thin.simulate,
            series_number=number_prefix * 10_000 + digits,
        )


def _short_count(count: int) -> str:
    for unit, size in (("M", 10**6), ("k", 1000)):
        if count >= size and count % (size // 10) == 0:
            return f"{count / size:g}{unit}"
    return str(count)
