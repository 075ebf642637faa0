"""What the models of all files that users write have in common: scenarios, recipes, baselines and settings."""

from pydantic import BaseModel, ConfigDict
from pydantic_core import PydanticCustomError


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, populate_by_name=True)


def slip(message: str, *where: str | int) -> PydanticCustomError:
    """A validation error whose `where` leads from the model that raised it to the key at fault."""
    return PydanticCustomError("slip", "{message}", {"message": message, "where": where})
