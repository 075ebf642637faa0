"""The catalogue has no hole that nobody has thought about."""

import runpy
from pathlib import Path
from types import SimpleNamespace
from typing import get_args

import pytest

from cutproof.scenarios.format import End
from cutproof.scenarios.loader import find_scenario, select_scenarios

grid = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "ci/scenario_grid.py")))
SCENARIOS = select_scenarios([], [])


def unexplained(scenarios):
    return [cell for cell, gap in grid.gaps(grid.filled(scenarios)).items() if gap is None]


def test_each_cell_has_a_scenario_or_a_reason():
    assert set(grid.ENDING_OF) == set(get_args(End))
    assert unexplained(SCENARIOS) == []


def test_a_lost_scenario_leaves_a_hole():
    without = [scenario for scenario in SCENARIOS if scenario.id != "drop/done-in-text"]
    assert unexplained(without) == [(grid.MARKER, grid.TEXT)]


def test_each_reason_explains_a_cell():
    used = list(grid.gaps(grid.filled(SCENARIOS)).values())
    assert [gap.reason for gap in grid.GAPS if gap not in used] == []


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("control/clean-call", []),
        ("limit/call-dropped", [(grid.LIMIT, grid.START)]),
        ("masked/after-brace", [(grid.MASKED, grid.BRACE)]),
        ("drop/forever", [(grid.LOST, grid.STRING), (grid.LOST, grid.ENDLESS_CALL)]),
        ("limit/text-twice", [(grid.LIMIT, grid.TEXT), (grid.LIMIT, grid.CONTINUATION)]),
        ("limit/text-then-eof", [(grid.LIMIT, grid.TEXT), (grid.QUIET, grid.TEXT), (grid.QUIET, grid.CONTINUATION)]),
        ("drop/eof-after-prose", [(grid.QUIET, grid.STRING), (grid.QUIET, grid.AFTER_PROSE)]),
        ("limit/text-episodes", [(grid.LIMIT, column) for column in (grid.TEXT, grid.LATE_TEXT, grid.AGAIN_TEXT)]),
    ],
)
def test_the_cells_of_a_scenario(name, cells):
    assert set(grid.cells_of(find_scenario(name))) == set(cells)


def test_the_page_is_fresh():
    assert grid.PAGE.read_text(encoding="utf-8") == grid.page(), "run: python ci/scenario_grid.py"
