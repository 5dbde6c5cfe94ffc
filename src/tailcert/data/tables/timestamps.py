"""Dates and times written as text, as integers that sort chronologically."""

import re
from contextlib import suppress
from datetime import date

import polars as pl

_NANOSECONDS = 10**9
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    prefix: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for prefix in (name, name[:3], name[:4])
}
_WEEKDAY = r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s*"
_TIMESTAMP = (
    r"^(?<date>.*?)(?:(?:^|[\sT_:,]+)(?<hour>\d+):(?<minute>[0-5]\d)"
    r"(?::(?<second>[0-5]\d|60)(?:[.,](?<fraction>\d{1,9})0*)?)?\s*(?<meridiem>[AP])?(?:\.?M\.?)?\s*"
    r"(?<zone>(?:Z|UTC|GMT)?(?:(?<sign>[-+])(?<zone_hour>\d\d?):?(?<zone_minute>\d\d)?)?(?: UTC)?))?$"
)
_ISO_FORMATS = ("%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%d %H:%M:%S%.f%#z")
_NAIVE_ISO_FORMATS = ("%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%d %H:%M:%S%.f")
FIELD_ORDERS = ("ymd", "dmy", "mdy")


def parse_iso_timestamps(texts: pl.Series) -> pl.Series | None:
    """Fast path: parse `texts` if all have the same ISO 8601 format and fit 64-bit nanoseconds."""
    if texts.str.contains(r"^(19|20|21)\d\d-").all():
        for iso_format in _NAIVE_ISO_FORMATS + _ISO_FORMATS:
            if not texts.head(1).str.to_datetime(iso_format, time_unit="ns", strict=False).has_nulls():
                instants = texts.str.to_datetime(iso_format, time_unit="ns", strict=False)
                return None if instants.has_nulls() else instants.to_physical()
    return None


def parse_timestamps(texts: pl.Series) -> pl.DataFrame:
    """Return nanoseconds for each of `FIELD_ORDERS` (null if invalid), `has_zone` and `has_date`."""
    fields = (
        texts.str.normalize("NFKC")
        .str.to_uppercase()
        .str.replace(r"^(\d{4})(\d\d)(\d\d)[T_ ](\d\d)(\d\d)(\d\d)", "$1-$2-$3 $4:$5:$6")
        .str.extract_groups(_TIMESTAMP)
        .struct.unnest()
    )

    def get_integer(name: str) -> pl.Expr:
        return pl.col(name).fill_null("0").cast(pl.Int64, strict=False).cast(pl.Int128)

    hour, has_date = get_integer("hour"), pl.col("date") != ""
    hour = (
        pl.when(pl.col("meridiem").is_null())
        .then(pl.when((hour <= 24) | ~has_date).then(hour))  # without a date, it may be a duration
        .when(hour <= 12)
        .then(hour % 12 + 12 * (pl.col("meridiem") == "P").cast(pl.Int128))
    )
    offset = get_integer("zone_hour") * 60 + get_integer("zone_minute")
    minutes = hour * 60 + get_integer("minute") - pl.when(sign="-").then(0 - offset).otherwise(offset)
    fraction = pl.col("fraction").fill_null("").str.pad_end(9, "0").cast(pl.Int128, strict=False)
    dates = fields["date"].drop_nulls().unique()

    def compute_nanoseconds(field_order: str) -> pl.Expr:
        day_numbers = pl.Series([_parse_date(text, field_order) for text in dates], dtype=pl.Int128)
        days = pl.col("date").replace_strict(dates, day_numbers, default=None, return_dtype=pl.Int128)
        return ((days * 1440 + minutes) * 60 + get_integer("second")) * _NANOSECONDS + fraction

    return fields.select(
        *(compute_nanoseconds(field_order).alias(field_order) for field_order in FIELD_ORDERS),
        has_zone=pl.col("zone").fill_null("") != "",
        has_date=has_date,
    )


def _parse_date(text: str, field_order: str) -> int | None:
    """Return the day number. `field_order` applies only where the spelling does not determine the order."""
    if not text:
        return 0
    text = re.sub(rf"{_WEEKDAY}|(?<=\d)(st|nd|rd|th)\b", "", text.lower())
    tokens = re.findall(r"[^-/.,\s年月日년월일]+", text)
    month_indices = [index for index, token in enumerate(tokens) if token in _MONTH_NUMBERS]
    if len(tokens) == 2 and 4 in (len(tokens[0]), len(tokens[1])):  # a month of a year
        year_first = tokens[0].isdigit() and len(tokens[0]) == 4
        tokens, field_order = [*(tokens if year_first else tokens[::-1]), "1"], "ymd"
    elif len(tokens) != 3:
        return None
    elif tokens[0].isdigit() and len(tokens[0]) == 4:
        field_order = "ymd"
    elif month_indices:
        field_order = "mdy" if month_indices == [0] else "dmy"
    elif len(tokens[2]) == 4 and "." in text:
        field_order = "dmy"
    fields = dict(zip(field_order, tokens, strict=True))
    with suppress(ValueError, OverflowError):
        if len(fields["y"]) in (2, 4) and len(fields["d"]) <= 2:
            year = int(fields["y"])
            year += 0 if len(fields["y"]) == 4 else 2000 if year < 69 else 1900  # the POSIX pivot
            return date(year, _MONTH_NUMBERS.get(fields["m"]) or int(fields["m"]), int(fields["d"])).toordinal()
    return None
