"""Name and describe each series that a recipe makes."""

import json
from dataclasses import dataclass

from scintra import thinning
from scintra.config.recipe import Recipe, Thin
from scintra.dicom import provenance
from scintra.dicom.derived import Derivation


@dataclass(frozen=True)
class Draw:
    """One of a recipe's thinned series."""

    recipe: Recipe
    thin: Thin
    index: int  # in thin.amounts
    replicate: int  # from 1
    fraction: float

    @property
    def size(self) -> str:
        """The amount as users gave it, with a letter if the parts of a split are alike."""
        amounts = self.thin.amounts
        amount = amounts[self.index]
        size = f"{amount * 100:.6g}%" if self.thin.fractions else _short_count(int(amount))
        if amounts.count(amount) > 1:
            size += f" part {amounts[: self.index + 1].count(amount)}"
        return size + (f" #{self.replicate}" if self.replicate > 1 else "")

    @property
    def file_tag(self) -> str:
        """For file names: it differs wherever the settings do."""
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

    def derivation(self, dispersion: float | None) -> Derivation:
        thin, recipe = self.thin, self.recipe
        family = [thinning.VERSION, thin.draw, thin.seed, thin.simulate, recipe.study, recipe.label]
        # In a nested or split draw, each result also depends on those drawn before it.
        amounts = thin.amounts[0 if thin.draw != "independent" else self.index : self.index + 1]
        noise = "too few counts to measure" if dispersion is None else dispersion
        description = (
            f"simulated reduced {thin.simulate}; binomial thinning version {thinning.VERSION}, "
            f"fraction {self.fraction:.10g}, seed {thin.seed}, {thin.draw} draw, "
            f"replicate {self.replicate}; source dispersion {noise}"
        )
        return Derivation(
            settings=json.dumps([family, bool(thin.fractions), amounts, self.replicate]),
            label=f"{recipe.label} {self.size}",
            description=provenance.described(description),
            steps=(provenance.THINNED,),
            versions=f"thinning {thinning.VERSION}",
            same_study=recipe.study == "same",
            fraction=self.fraction,
            simulate=thin.simulate,
            band=max(round(self.fraction * 100), 1) if thin.fractions else 101,
            family=json.dumps([family, amounts]),
            member=self.replicate,
        )


def _short_count(count: int) -> str:
    for unit, size in (("M", 10**6), ("k", 1000)):
        if count >= size and count % (size // 10) == 0:
            return f"{count / size:g}{unit}"
    return str(count)
