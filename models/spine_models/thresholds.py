"""Flags: the thresholds that a value crosses. A flag states a threshold, never a diagnosis."""

from collections.abc import Mapping

from pydantic import ConfigDict

from spine_models.findings import UNIT_SYMBOLS, Measurement, Value, round_value


class Thresholds(Value):
    """One measurement's limits, in its unit. `above` applies to a signed value's size."""

    model_config = ConfigDict(extra="forbid")

    below: tuple[float, ...] = ()
    above: tuple[float, ...] = ()


def flag(measurement: Measurement, thresholds: Mapping[str, Thresholds]) -> Measurement:
    """Name the limits crossed, the furthest first, judging the value as it is printed."""
    limits = thresholds.get(measurement.name, Thresholds())
    value = round_value(measurement.value, measurement.unit)
    symbol = UNIT_SYMBOLS[measurement.unit]
    flags = [f"below {limit:g}{symbol}" for limit in sorted(limits.below) if value < limit]
    crossed = [limit for limit in sorted(limits.above, reverse=True) if abs(value) > limit]
    flags += [f"above {limit:g}{symbol}" for limit in crossed]
    return measurement.model_copy(update={"flags": tuple(flags)})
