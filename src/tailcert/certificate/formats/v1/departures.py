"""The departures of a result, which this format stores as sentences only."""

import re

from tailcert.model.outcome import Departure, Outcome

_WIDENED = (
    "A limit would have left out the average itself, and was widened to include it. That is rare unless"
    " the mean has changed or the rows are not in their original order."
)
_UNUSED = "The first {count:,} of {total_count:,} {noun}s were used. The rest "
_SENTENCES = {
    "unused-after-decision": _UNUSED + "come after the decision.",
    "unused-after-last-look": _UNUSED + "lie beyond the last planned look that the data reach.",
    "unused-steps": _UNUSED + "lie beyond the last look reached.",
    "budget-spent": "The variance budget ran out at step {position:,}. The guarantee ended there.",
    "arm-imbalance": (
        "{count:,} units were treated where about {expected_count:,} were expected. That is strong evidence"
        " against the declared chance of treatment, on which the result rests."
    ),
    "earlier-looks-unchecked": "Only the totals were given, so no earlier look could be checked for a pass.",
    "limit-requires-rows": "No limit is given, since that needs the rows in their order.",
    "limit-widened": _WIDENED,
    "no-limit-at-size": "The plan gives no limits for this number of observations.",
}
# Counts alone cannot confirm this one.
_EMPTY_ROWS = re.compile(r"Row \d+ of the file( was| and [\d,]+ more were) wholly empty, and not counted\.")


def are_departures_listed(recorded: Outcome, recomputed: Outcome) -> bool:
    """Return whether `recorded` lists the departures of `recomputed`, and no other that can be refuted."""
    expected = {
        _describe_departure(departure)
        for departure in recomputed.departure_details
        if departure.code in _SENTENCES or departure.code == "empty-rows"
    }
    actual = set(recorded.departures)
    # This one was also issued near a census, where no limit is widened now.
    widened = {_WIDENED, *(f"Group {estimate.group}: {_WIDENED}" for estimate in recomputed.groups)}
    return expected <= actual and all(map(_EMPTY_ROWS.fullmatch, actual - expected - widened))


def _describe_departure(departure: Departure) -> str:
    if departure.code == "empty-rows":
        others = f" and {departure.count - 1:,} more were" if departure.count > 1 else " was"
        return f"Row {departure.position} of the file{others} wholly empty, and not counted."
    sentence = _SENTENCES[departure.code].format_map(dict(departure))
    return f"Group {departure.group}: {sentence}" if departure.group else sentence
