"""The sweep leaves no operator out. Nothing here is timed."""

import sys

import pytest
import support

from myops import catalogue


@pytest.fixture
def sweep(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, str(support.TESTS.parent)])
    from benchmarks.sweep import cells, interfaces

    return cells, interfaces


def test_each_operator_has_rows_for_its_interfaces_and_forms(sweep):
    cells, interfaces = sweep
    sides, layouts = ({name: set() for name in catalogue.records()} for _ in range(2))
    for cell in cells.every_cell():
        is_new = cell.size == "small" and cell.layout not in layouts[cell.operator]
        drawn = is_new and cells.draw(cell, seed=0)
        if found := drawn and interfaces.sides(cell, drawn.call, compiles=False):
            assert 500 < drawn.elements < 30_000
            sides[cell.operator] |= set(found)
            layouts[cell.operator].add(cell.layout)
    for name, record in catalogue.records().items():
        assert {"ours", "aten"} <= sides[name], name
        assert ("function" in sides[name]) == record.is_public, name
        is_routed = record.can_be_taken and any(map(catalogue.aten_twin, record.overloads))
        assert ("enabled" in sides[name]) == is_routed, name
        assert {"contiguous", "strided"} <= layouts[name], name
        if record.family in ("elementwise", "product"):
            assert "broadcast" in layouts[name], name
            assert ("in place" in layouts[name]) == any(p.endswith("_") for p in record.packets)
