"""A step function of V: a union bound over variance budgets, each with a threshold and a part of δ."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from tailcert.errors import NotApplicableError
from tailcert.methods.boundaries.curve import Curve
from tailcert.methods.registry import Parameters
from tailcert.methods.tail_bounds.inequality import Inequality, TailBound
from tailcert.model.explanation import Derivation, MethodInfo
from tailcert.model.sum_process import Block, SumProcess
from tailcert.numerics.arrays import FloatArray

_MAX_FLOAT_THRESHOLD = Fraction(10**300)


@dataclass(frozen=True)
class BudgetRow:
    """While V is at most `budget`, S exceeds `threshold` with probability at most `delta`."""

    budget: Fraction
    delta: Fraction
    threshold: Fraction
    inequality: Inequality[SumProcess]
    parameters: Parameters


def build_tail_bound(inequality: Inequality[SumProcess], process: SumProcess, budget: Fraction) -> TailBound[Any]:
    """Apply `inequality` to `process` under `budget`, with no horizon unless it has several blocks."""
    blocks = process.blocks if len(process.blocks) > 1 else (Block(None, process.blocks[0].step),)
    return inequality.build_implementation(replace(process, blocks=blocks, variance_budget=budget, at_end=False))


@dataclass(frozen=True)
class StepCurve(Curve):
    """After the listed rows the budget doubles without end, and `closed_form` gives each threshold.

    Doubling row j has the budget 2ʲ `first_doubling_budget`, and 1 / ((j + 1)(j + 2)) of `remaining_delta`.
    """

    info: MethodInfo
    process: SumProcess
    rows: tuple[BudgetRow, ...]
    first_doubling_budget: Fraction
    remaining_delta: Fraction
    closed_form: Inequality[SumProcess]

    def find_row(self, variance: Fraction) -> BudgetRow:
        for row in self.rows:
            if variance <= row.budget:
                return row
        budget_ratio = max(-(-variance // self.first_doubling_budget), 1)
        return self._get_row((budget_ratio - 1).bit_length())

    def compute_threshold(self, variance: Fraction) -> Fraction:
        return self.find_row(variance).threshold

    def is_upper_bound(self, threshold: Fraction, variance: Fraction) -> bool:
        return self.compute_threshold(variance) <= threshold

    def estimate_thresholds(self, variances: FloatArray) -> FloatArray:
        doublings = np.ceil(np.log2(np.maximum(variances / float(self.first_doubling_budget), 1))).astype(int)
        indices = np.searchsorted([float(row.budget) for row in self.rows], variances) + doublings
        distinct, positions = np.unique(indices - len(self.rows), return_inverse=True)
        thresholds = [min(self._get_row(int(index)).threshold, _MAX_FLOAT_THRESHOLD) for index in distinct]
        return np.array(thresholds, dtype=float)[positions]

    def derive_threshold(self, threshold: Fraction, variance: Fraction) -> tuple[Derivation, ...]:
        doubling_rows = [self._get_row(index) for index in range(2 if self.rows else 4)]
        cells = [(row.budget, row.delta, row.threshold, row.inequality.name) for row in (*self.rows, *doubling_rows)]
        row = self.find_row(variance)
        values = {"curve": self, "row": row, "variance": variance, "cells": cells}
        process = self.process if row in self.rows else self._relaxed_process
        tail_bound = build_tail_bound(row.inequality, process, row.budget)
        row_proof = tail_bound.build_derivations(row.threshold, row.parameters)
        return (Derivation("budget-table", values=values, method=self.info), *row_proof)

    @cached_property
    def _relaxed_process(self) -> SumProcess:
        return drop_min_variance_increment(self.process)

    def _get_row(self, index: int) -> BudgetRow:
        """Return doubling row `index`. A negative `index` counts back through the listed rows."""
        if index < 0:
            return self.rows[index]
        budget = self.first_doubling_budget * 2**index
        delta = self.remaining_delta / ((index + 1) * (index + 2))
        threshold = invert_closed_form(self.closed_form, self._relaxed_process, budget, delta)
        previous_thresholds = (row.threshold for row in self.rows[-1:])
        return BudgetRow(budget, delta, max([threshold, *previous_thresholds]), self.closed_form, Parameters())


def invert_closed_form(
    inequality: Inequality[SumProcess], process: SumProcess, budget: Fraction, delta: Fraction
) -> Fraction:
    """Return the minimum threshold that `inequality` proves for `process` under `budget` at `delta`."""
    threshold = build_tail_bound(inequality, process, budget).compute_min_level(delta)
    if threshold is None:
        raise NotApplicableError(f"{inequality.name} has no closed-form inverse", "question")
    return threshold


def drop_min_variance_increment(process: SumProcess) -> SumProcess:
    """Return `process` without `min_positive_amount`, so that a bound is continuous in the budget."""
    steps = [
        replace(block.step, variance_process=replace(block.step.variance_process, min_positive_amount=Fraction(0)))
        for block in process.blocks
    ]
    return replace(process, blocks=tuple(map(Block, (block.step_count for block in process.blocks), steps)))
