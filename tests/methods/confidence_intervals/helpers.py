from fractions import Fraction

import numpy as np

from tailcert.methods.confidence_intervals.registry import INTERVALS


def build_procedure(name, design):
    return INTERVALS.find_method(name).build_implementation(design)


def compute_limit(name, data, delta, design):
    data = np.asarray(data, dtype=float) if isinstance(data, list | tuple | np.ndarray) else data
    return build_procedure(name, design).compute_lower_limit(data, Fraction(delta)).value


def find_exclusion(name, values, mean, delta, design):
    values = np.asarray(values, dtype=float)
    return build_procedure(name, design).find_first_exclusion(values, mean, Fraction(delta))
