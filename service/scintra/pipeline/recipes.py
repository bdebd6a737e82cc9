"""Build a recipe from a function's or a command's arguments."""

from collections.abc import Sequence

from pydantic import ValidationError

from scintra.config.loading import describe_faults
from scintra.config.recipe import Recipe
from scintra.denoising import Method
from scintra.errors import UsageError


def make_recipe(error_type: type[Exception], same_study: bool, **settings: object) -> Recipe:
    """Validate as a config file's recipe is, and raise `error_type` with the same wording."""
    try:
        return Recipe.model_validate(settings | {"study": "same" if same_study else "simulation"})
    except ValidationError as error:
        faults = (
            f"{[step for step in where if isinstance(step, str)][-1]}: {what}"
            for where, what in describe_faults(error, Recipe)
        )
        raise error_type("\n".join(faults)) from None


def checked_ladder(
    fractions: Sequence[str], denoiser: str | None
) -> tuple[tuple[float, ...], Method | None]:
    """A command's fractions, largest first, and its denoiser."""
    thin = {"fractions": list(dict.fromkeys(fractions))}
    recipe = make_recipe(UsageError, False, thin=thin, denoise=denoiser)
    assert recipe.thin
    return tuple(recipe.thin.amounts), recipe.denoise.method if recipe.denoise else None
