"""Build a recipe from a function's or a command's arguments."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from scintra.config.loading import describe_faults
from scintra.config.recipe import Recipe, Thin
from scintra.config.xray import Pattern
from scintra.denoising import Method
from scintra.errors import UsageError


def make_recipe(error_type: type[Exception], same_study: bool, **settings: object) -> Recipe:
    """Validate the settings like a recipe in a config file. Errors are raised as `error_type`."""
    if str(settings.get("denoise")).lower() == "none":
        settings["denoise"] = None
    try:
        recipe = Recipe.model_validate(settings | {"study": "same" if same_study else "simulation"})
    except ValidationError as error:
        faults = (
            f"{[step for step in where if isinstance(step, str)][-1]}: {what}"
            for where, what in describe_faults(error, Recipe)
        )
        raise error_type("\n".join(faults)) from None
    for _, fault in recipe.thin.table_faults() if recipe.thin else ():
        raise error_type(fault)
    return recipe


def requested_levels(
    fractions: Sequence[str] | None,
    targets: Sequence[str] | None,
    patients: Path | None = None,
    view_step: int = 1,
) -> Thin:
    """Validate the levels that a command is to compare. One that is given twice counts once."""
    thin = {
        "fractions": list(dict.fromkeys(fractions or ())),
        "targets": list(dict.fromkeys(targets or ())),
        "patients": patients,
        "view_step": view_step,
    }
    recipe = make_recipe(UsageError, False, thin=thin)
    assert recipe.thin
    return recipe.thin


def requested_xray_doses(doses: Sequence[str]) -> tuple[Pattern, ...]:
    """Validate the X-ray doses that a command is to compare. Returns the highest first."""
    recipe = make_recipe(UsageError, False, xray={"doses": list(dict.fromkeys(doses))})
    assert recipe.xray
    return recipe.xray.highest_first


def checked_fractions(
    fractions: Sequence[str], denoiser: str | None
) -> tuple[tuple[float, ...], Method | None]:
    """Validate a command's fractions and denoiser. Returns the fractions largest first."""
    thin = {"fractions": list(dict.fromkeys(fractions))}
    recipe = make_recipe(UsageError, False, thin=thin, denoise=denoiser)
    assert recipe.thin
    method = recipe.denoise.method if recipe.denoise else None
    return tuple(sorted(recipe.thin.fractions, reverse=True)), method
