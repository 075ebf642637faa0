"""Values made from schemas, judged by an independent validator and by pydantic."""

import datetime
import decimal
import enum
import uuid
from typing import Annotated, Literal

import pytest
from jsonschema import Draft202012Validator
from pydantic import AnyUrl, BaseModel, Field, IPvAnyAddress

from cutproof.fakeserver.scripted.tools.examples import UnusableSchema, minimal, plausible


def holding(inner, **more):
    return {"type": "object", "properties": {"value": inner}, "required": ["value"], **more}


def text(**keys):
    return {"type": "string", **keys}


FITTING = [
    text(minLength=300),
    text(maxLength=3),
    text(pattern=r"^ORD-\d{6}$"),
    text(pattern=r"^[A-Z]{2}\d{2}[A-Z0-9]{11,30}$"),
    text(pattern=r"^(ch|py)_[a-zA-Z0-9]+$", minLength=24, maxLength=24),
    text(pattern=r"^(?=.*[A-Z])(?=.*\d)(?=.*[^\w\s]).{8,}$"),
    text(pattern=r"^(\w)-\1$"),
    text(pattern=r"^[^a-z]+$"),
    text(pattern=r"^cus_", minLength=12),
    text(pattern=r"^(?!x)([a-z]+\s?)*$"),
    {"type": "integer", "minimum": 1, "maximum": 5, "default": 5},
    {"type": "integer", "exclusiveMinimum": 10**12},
    {"type": "integer", "maximum": -3, "multipleOf": 7},
    {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
    {"type": "number", "minimum": 2.5, "maximum": 2.5},
    {"type": "number", "multipleOf": 0.25, "minimum": 100},
    {"type": ["integer", "null"], "minimum": 3, "maximum": 2},
    {"type": "array", "items": text(), "minItems": 12, "uniqueItems": True},
    {"type": "array", "items": {"enum": ["a", "b"]}, "uniqueItems": True},
    {"type": "array", "items": {"type": "integer"}, "maxItems": 1},
    {"type": "array", "prefixItems": [{"type": "integer"}, text()], "items": False},
    {"type": "object", "additionalProperties": {"type": "integer"}, "minProperties": 2},
    {"type": "object", "properties": {"a": text(), "b": text()}, "maxProperties": 1},
    {"allOf": [holding({"type": "integer", "minimum": 50}), holding({"maximum": 51})]},
    {"anyOf": [{"not": {}}, text(format="date")]},
    {"oneOf": [{"const": "a"}, {"const": "b"}]},
    {"enum": ["a", "b"], "not": {"const": "a"}},
    {"anyOf": [{"$ref": "#"}, {"type": "null"}]},
    {"type": "array", "items": {"$ref": "#"}},
]


@pytest.mark.parametrize("inner", FITTING, ids=str)
def test_values_are_valid(inner):
    schema = holding(inner)
    for value in (plausible(schema), plausible(schema, variant=3), minimal(schema, schema)):
        Draft202012Validator(schema).validate(value)


class Speed(enum.Enum):
    SLOW = "slow"
    FAST = "fast"


class Line(BaseModel):
    kind: Literal["line"]
    sku: str = Field(pattern=r"^\p{Lu}{3}-\d+$")
    quantity: int = Field(default=1, gt=0, le=9)


class Group(BaseModel):
    kind: Literal["group"]
    parts: list["Group"] = []


class Order(BaseModel):
    id: uuid.UUID
    lines: list[Annotated[Line | Group, Field(discriminator="kind")]]
    group: Group | None = None
    total: decimal.Decimal = decimal.Decimal(0)
    placed: datetime.datetime | None = None
    day: datetime.date | None = None
    wait: datetime.timedelta | None = None
    link: AnyUrl | None = None
    origin: IPvAnyAddress | None = None
    speed: Speed = Speed.SLOW
    gift: bool = False
    point: tuple[int, float] = (0, 0)
    tags: set[str] = set()
    counts: dict[str, int] = {}


def test_a_model_takes_the_value_and_keeps_no_default():
    order = Order.model_validate(plausible(Order.model_json_schema()))
    assert [name for name, field in Order.model_fields.items() if getattr(order, name) == field.default] == []


def test_values_suit_their_names():
    names = {"to": text(), "query": text(), "amountCents": {"type": "integer"}}
    switches = {"dry_run": {"type": "boolean", "default": True}, "force": {"type": "boolean", "default": False}}
    assert plausible({"properties": names | switches}, context="run_sql") == {
        "to": "ada.moreno2@example.com",
        "query": "SELECT 12 AS late_orders WHERE 1 = 0",
        "amountCents": 4250,
        "dry_run": True,
        "force": False,
    }


def test_optional_parts_give_way_to_the_room():
    schema = holding(text())
    schema["properties"] |= {f"note_{number}": text() for number in range(20_000)}
    assert plausible(schema) == {"value": "desk lamp"}


def doubling(levels):
    pair = {
        f"d{n}": {"properties": {side: {"$ref": f"#/$defs/d{n + 1}"} for side in "abc"}, "required": list("abc")}
        for n in range(levels)
    }
    return holding({"$ref": "#/$defs/d0"}, **{"$defs": pair | {f"d{levels}": text()}})


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        (holding({"type": "integer", "minimum": 5, "maximum": 4}), "`value` cannot be satisfied: no number"),
        (holding(text(minLength=5, maxLength=4)), "minLength is above"),
        (holding({"enum": []}), "enum is empty"),
        (holding(False), "allows nothing"),
        ({"type": "object", "required": ["a"], "additionalProperties": False}, "`a` cannot be satisfied"),
        (holding(text(pattern="^a(?<!a)$")), "give it one under `examples`"),
        (holding(text(pattern="(")), "give it one under `examples`"),
        (holding(text(pattern="^((a{999}){999}){999}$")), "give it one under `examples`"),
        (holding({"$ref": "#"}), "recursive without end.*make that field optional"),
        (holding({"$ref": "other.json#/a"}), "not in the schema"),
        (holding({"type": "array", "minItems": 10**9}), "too large.*make some of it optional"),
        (holding(text(minLength=10**9)), "too large"),
        (doubling(12), "too large"),
    ],
)
def test_a_schema_that_cannot_be_used_says_why(schema, message):
    with pytest.raises(UnusableSchema, match=message):
        plausible(schema)
    assert minimal(schema, schema) is None
