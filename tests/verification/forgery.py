"""Edits of a record, with its hashes recomputed as a forger would."""

import copy
import json
from fractions import Fraction

from tailcert.certificate.digest import update_record
from tailcert.certificate.formats.loader import load_format
from tailcert.certificate.record import Record
from tailcert.numerics.exact import format_exact


def iterate_leaves(node, path=()):
    if isinstance(node, dict | list):
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from iterate_leaves(child, (*path, key))
    else:
        yield path, node


def replace_field(record, path, value):
    record = node = copy.deepcopy(record)
    for key in path[:-1]:
        node = node[key]
    node[path[-1]] = value
    return record


def list_other_values(value):
    """Values of the same type: for a number, one lower and one higher."""
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int):
        return [value - 1, value + 1]
    try:
        number = Fraction(value)
    except ValueError:
        opposite = {"upper": "lower", "lower": "upper", "both": "upper", "declared": "proved", "not-met": "met"}
        return [opposite.get(value, value + "x")]
    return [format_exact(number * Fraction(9, 10)), format_exact(number * Fraction(11, 10) + (not number))]


def recompute_digests(fields, certificate):
    """The edited record, with its sentence, digests and checksum all recomputed."""
    record = Record.model_validate_json(json.dumps(fields))
    spec, outcome, record_format = certificate.source.spec, record.outcome, load_format(record.format)
    plan_format = load_format(record.plan_format) if outcome else record_format
    digest = plan_digest = plan_format.compute_plan_digest(spec, record.guarantee)
    if outcome:
        digest = record_format.compute_result_digest(plan_digest, outcome, record.plan_timestamp)
    guarantee = record.guarantee.restrict_to_evaluated() if outcome else record.guarantee
    return update_record(
        record,
        statement=record_format.build_wording(certificate.source, certificate.facts, guarantee, outcome)
        .describe_statement()
        .sentence,
        plan_digest=plan_digest if outcome else None,
        digest=digest,
    ).to_json()
