"""Comparing controllers, and the command line."""

from hetero_bench.audit import Violation, audit_signals
from hetero_bench.runs import Run, execute, run_all

__all__ = ["Run", "Violation", "audit_signals", "execute", "run_all"]
