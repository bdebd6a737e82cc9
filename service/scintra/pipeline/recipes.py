"""Build a recipe from a function's or a command's arguments."""

from pydantic import ValidationError

from scintra.config.loading import describe_faults
from scintra.config.recipe import Recipe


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
