"""What to make from a scan. The node, the command line and Python share these models."""

import re
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from scintra import limits
from scintra.config.values import AnyCase, ConfigPath, Count, Fraction, OneOrMore, Section
from scintra.denoising import Method, Motion
from scintra.thinning import DrawMode, check_fractions


class Thin(Section):
    fractions: OneOrMore[Fraction] = ()
    target_counts: OneOrMore[Count] = ()
    draw: AnyCase[DrawMode] = "independent"
    replicates: int = Field(1, ge=1)
    seed: int = 0
    simulate: AnyCase[Literal["activity", "time"]] = "activity"

    @property
    def amounts(self) -> list[float]:
        """The fractions or the targets, largest first: their order as written changes nothing."""
        return sorted(self.fractions or self.target_counts, reverse=True)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.fractions) == bool(self.target_counts):
            raise ValueError("give either fractions, such as [0.5], or target_counts, not both")
        if self.draw != "split" and len(set(self.amounts)) < len(self.amounts):
            raise ValueError("an amount is given twice; for more draws of it, use replicates")
        if self.fractions:
            check_fractions(self.amounts, self.draw)
        if len(self.amounts) * self.replicates > limits.OUTPUTS_PER_RULE:
            raise ValueError(f"this makes more than {limits.OUTPUTS_PER_RULE} series of each scan")
        return self


class Denoise(Section):
    method: AnyCase[Method] = "auto"
    motion: AnyCase[Motion] = "blocks"
    steps_per_count: int = Field(1, ge=1, le=10_000)

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, data: Any) -> Any:
        return {"method": data} if isinstance(data, str) else data


class Deidentify(Section):
    secret_file: ConfigPath


class Recipe(Section):
    thin: Thin | None = None
    denoise: Denoise | None = None
    deidentify: Deidentify | None = None
    study: AnyCase[Literal["simulation", "same"]] = "simulation"
    label: str = "SIM"
    pass_others: bool = True

    @property
    def derives(self) -> bool:
        return bool(self.thin or self.denoise)

    @classmethod
    def never_blank(cls) -> tuple[str, ...]:
        return ("label",)

    @model_validator(mode="after")
    def _has_results_to_deidentify(self) -> Self:
        if self.deidentify and not self.derives:
            raise ValueError("deidentify applies to results; add thin, with 100% for full counts")
        return self

    @field_validator("label")
    @classmethod
    def _check_label(cls, label: str) -> str:
        if not (re.fullmatch(r"[ -\[\]-~]{1,16}", label) and re.search("[A-Za-z]", label)):
            raise ValueError(
                "the label can be reworded but not removed: "
                "use a word of up to 16 ASCII characters, such as SIM or LOWDOSE"
            )
        return label
