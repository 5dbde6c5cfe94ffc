"""The departures of a result."""

from tailcert.model.outcome import Outcome
from tailcert.reporting.departures import describe_departure


def are_departures_listed(recorded: Outcome, recomputed: Outcome) -> bool:
    """Return whether `recorded` has the departures of `recomputed`, as codes and as sentences."""
    departures = recomputed.departure_details
    sentences = tuple(map(describe_departure, departures))
    return (recorded.departure_details, recorded.departures) == (departures, sentences)
