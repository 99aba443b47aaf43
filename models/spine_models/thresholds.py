"""Flags: the thresholds that a value crosses. A flag states a threshold, never a diagnosis."""

from collections.abc import Mapping

from pydantic import ConfigDict

from spine_models.findings import UNIT_SYMBOLS, Measurement, Value, round_value


class Thresholds(Value):
    """One measurement's limits, in its unit. They apply to the size of a signed value."""

    model_config = ConfigDict(extra="forbid")

    below: tuple[float, ...] = ()
    above: tuple[float, ...] = ()


def flag(measurement: Measurement, thresholds: Mapping[str, Thresholds]) -> Measurement:
    """Name the limits crossed, the furthest first, judging the value as it is printed."""
    limits = thresholds.get(measurement.name, Thresholds())
    size = abs(round_value(measurement.value, measurement.unit))
    symbol = UNIT_SYMBOLS[measurement.unit]
    flags = [f"below {limit:g}{symbol}" for limit in sorted(limits.below) if size < limit]
    flags += [f"above {limit:g}{symbol}" for limit in sorted(limits.above)[::-1] if size > limit]
    return measurement.model_copy(update={"flags": tuple(flags)})
