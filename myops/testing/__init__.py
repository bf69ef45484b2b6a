"""Checks any operator against a reference."""

from myops.testing.comparison import compare
from myops.testing.report import Failure, Report

__all__ = ["Failure", "Report", "compare"]
