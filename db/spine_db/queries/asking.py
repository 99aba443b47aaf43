"""What queries share: filters as people type them, and pages."""

from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field, model_validator

ItemT = TypeVar("ItemT")

LARGEST_ID = 2**63 - 1
Words = Annotated[str, Field(max_length=256, pattern=r"^[^\x00]*$")]


class Filter(BaseModel):
    """A blank field is no condition, as in a form. An unknown one is refused, never ignored."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, str_strip_whitespace=True
    )

    @model_validator(mode="before")
    @classmethod
    def _drop_blanks(cls, fields: Any) -> Any:
        return {k: v for k, v in fields.items() if not (isinstance(v, str) and not v.strip())}


@dataclass(frozen=True)
class Page(Generic[ItemT]):
    items: tuple[ItemT, ...]
    after: str | None  # asks for the page that follows; none on the last


def check_order(low: Any, high: Any, names: str) -> None:
    if low is not None and high is not None and low > high:
        raise ValueError(f"{names} are the wrong way round")
