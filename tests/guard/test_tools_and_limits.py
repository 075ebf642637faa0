"""What the decision knows of tools and of models' limits."""

from typing import Literal

import pytest

from cutproof.guard import Limits, Tool


def test_the_limit_is_the_setting_then_the_catalogue_then_the_fallback():
    catalogue = {
        "new": {"max_output_tokens": 8000, "max_tokens": 1},
        "old": {"max_tokens": 4000.0},
        "window-only": {"max_tokens": 9000, "max_input_tokens": 9000},
        "sample_spec": {"max_output_tokens": "a description"},
    }
    limits = Limits(catalogue)
    assert limits.resolve("new", 50) == 50
    assert [limits.resolve(model) for model in ("router/vendor/new", *catalogue, "other")] == [
        *(8000, 8000, 4000),
        *[16384] * 3,
    ]


@pytest.mark.parametrize(
    "error",
    [
        "max_tokens is too large: 16384. This model supports at most 4096 completion tokens, whereas you provided more",
        "max_tokens: 16384 > 4096, which is the maximum allowed number of output tokens for claude",
        "it has a maxOutputTokens value of 16384 but the supported range is from 1 (inclusive) to 4097 (exclusive)",
        "The maximum tokens you requested exceeds the model limit of 4096",
        "Invalid max_tokens value, the valid range of max_tokens is [1, 4096]",
    ],
)
def test_an_error_teaches_the_real_limit(error):
    limits = Limits()
    assert limits.learn("m", error) == 4096
    assert (limits.resolve("m"), limits.resolve("m", 9000), limits.resolve("other")) == (4096, 4096, 16384)


@pytest.mark.parametrize("setting", [0, -1, 1.5, True, "2"])
def test_a_setting_that_is_no_limit_is_refused(setting):
    with pytest.raises(ValueError, match="a limit must be a number of tokens above 0"):
        Limits().resolve("m", setting)


def test_a_catalogue_that_is_no_mapping_is_refused():
    with pytest.raises(ValueError, match="a catalogue maps"):
        Limits(["m"])


def test_what_an_error_teaches_outranks_the_catalogue():
    limits = Limits({"m": {"max_output_tokens": 8000}, "zero": {"max_output_tokens": 0, "max_tokens": 0}})
    assert [limits.learn("m", error) for error in (None, "overloaded")] == [None, None]
    assert (limits.ceiling("m"), limits.ceiling("zero")) == (8000, None)
    limits.learn("m", "exceeds the model limit of 4096")
    limits.learn("m", "overloaded")
    assert (limits.ceiling("m"), limits.resolve("m", 1)) == (4096, 1)


def test_prefixes_come_off_a_models_name_one_at_a_time():
    limits = Limits({"vendor/m": {"max_output_tokens": 10}, "m": {"max_output_tokens": 20}})
    assert limits.ceiling("router/vendor/m") == 10


@pytest.mark.parametrize(
    ("schema", "parameters"),
    [
        (None, "none"),
        ({"type": "object", "properties": {}}, "none"),
        ({"properties": {"a": {}}, "required": []}, "optional"),
        *[({key: [{}]}, "optional") for key in ("$ref", "anyOf", "oneOf", "allOf")],
        ({"properties": {"a": {}}, "required": ["a"]}, "required"),
    ],
)
def test_a_schema_says_whether_arguments_are_needed(schema, parameters):
    assert Tool.from_schema("f", schema) == Tool("f", parameters)


@pytest.mark.parametrize(
    ("function", "parameters"),
    [
        (lambda: None, "none"),
        (lambda a=1: None, "optional"),
        (lambda *a, **b: None, "optional"),
        (lambda a, b=1: None, "required"),
    ],
)
def test_a_signature_says_whether_arguments_are_needed(function, parameters):
    assert Tool.from_function(function) == Tool("<lambda>", parameters)


@pytest.mark.parametrize(
    ("properties", "advice"),
    [
        ({"content": {}, "mode": {"enum": ["overwrite", "append"]}}, 'mode="append"'),
        ({"content": {}, "append": {"type": "boolean"}}, "append=true"),
        ({"cmd": {}}, "Shorten the command"),
        ({"content": {}, "mode": {"enum": ["text", "binary"]}}, None),
        ({"command": {}, "file_text": {}}, None),
    ],
)
def test_a_hint_is_inferred_from_the_schema(properties, advice):
    hint = Tool.from_schema("tool", {"properties": properties}).truncation_hint
    assert advice in hint if advice else hint is None


@pytest.mark.parametrize("name", ["content", "contents", "text", "data", "file_text", "body"])
def test_a_writer_is_advised_to_append_only_if_it_can(name):
    assert Tool.from_schema("f", {"properties": {name: {}, "mode": True}}).truncation_hint.endswith(' mode="append".')
    assert Tool.from_schema("f", {"properties": {name: {}}}).truncation_hint is None


@pytest.mark.parametrize("name", ["command", "cmd", "commands", "script"])
def test_a_shell_is_advised_to_shorten(name):
    assert Tool.from_schema("f", {"properties": {name: {}}}).truncation_hint.startswith("Shorten the command")


def test_a_functions_hint_is_its_own_or_else_inferred():
    def appends(content, mode: Literal["overwrite", "append"]): ...
    def may_append(content, mode: list[str]): ...
    def cannot_append(content, mode: Literal["text", "binary"]): ...
    def has_a_switch(content, append): ...

    assert Tool.from_function(appends).truncation_hint.endswith(' mode="append".')
    assert Tool.from_function(may_append).truncation_hint.endswith(' mode="append".')
    assert Tool.from_function(cannot_append).truncation_hint is None
    assert Tool.from_function(has_a_switch).truncation_hint.endswith(" append=true.")
    appends.truncation_hint = "Use edit."
    assert Tool.from_function(appends).truncation_hint == "Use edit."
