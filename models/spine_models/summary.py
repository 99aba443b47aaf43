"""Findings in words: the few sentences for a report, and the phrases that all outputs share."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from spine_models.findings import DISCLAIMER, Findings, Measurement, Status, format_value
from spine_models.sections import sections

_MOST_CHANGES = 6  # in a sentence; the tables have them all


def has_values(findings: Findings) -> bool:
    """False where only a note goes out: declined, failed, or rejected by a reader."""
    return findings.status is Status.MEASURED


def is_partial(measurements: Iterable[Measurement]) -> bool:
    """Whether none of the values that a reader looks for first could be measured."""
    return not any(m.headline for m in measurements)


def summarise(findings: Findings) -> str:
    """A few sentences to paste into a report: headline values, flags and change."""
    if not has_values(findings):
        return (
            f"{findings.title}: {_why_not(findings)} This does not mean that the spine is normal."
        )
    opening = f"{findings.title}, measured by software, {_checked(findings)}."
    return " ".join([opening, *_sentences(findings)])


def _why_not(findings: Findings) -> str:
    if findings.review and findings.review.verdict == "rejected":
        return "a reader rejected the measurements; disregard all earlier revisions."
    outcome = "not measured" if findings.status is Status.DECLINED else "measuring failed"
    return f"{outcome}. {findings.reason}"


def _sentences(findings: Findings) -> list[str]:
    values = findings.measurements
    quoted = [m for m in values if m.headline or m.flags]
    found = [f"{capital(name)}: {text}." for name, text in _clauses(findings, quoted, with_flags)]
    if is_partial(values):
        found.insert(0, "Measured in part only.")
    if findings.unmeasured:
        found.append(f"Not measured: {', '.join(findings.unmeasured)}.")
    if not any(m.flags for m in values):
        found.append("No measured value crosses a threshold.")
    found += _changes(findings)
    quoted += [m for m in values if m.change and m.change.significant]
    if scales := dict.fromkeys(m.scale for m in quoted if m.scale and m.unit != "deg"):
        found.append(f"Scale of lengths: {', '.join(scales)}.")
    return found


def provenance(findings: Findings) -> str:
    """Who made the result and who checked it. Every output carries this."""
    if findings.review is None:
        return DISCLAIMER
    return f"Made by software, {_checked(findings)}. Not from a certified medical device."


def remarks(findings: Findings) -> list[str]:
    """The sentences that go with the values: the model's notes and the reader's comment."""
    comment = plain(findings.review.comment) if findings.review else ""
    notes = list(findings.notes) if has_values(findings) else []
    return [*notes, f"Reader's comment: {shorten(comment, 600)}"] if comment else notes


def made_by(findings: Findings, revision: int) -> str:
    algorithm = findings.algorithm
    name = f" Algorithm: {algorithm.name} {algorithm.version}." if algorithm else ""
    return f"Revision {revision}.{name}"


def change_text(measurement: Measurement) -> str | None:
    """For example "was 120 mm² on 2024-05-01: decreased"."""
    change = measurement.change
    if change is None:
        return None
    direction = "increased" if measurement.value > change.prior_value else "decreased"
    verdicts = {True: direction, False: "within measurement error", None: "error not known"}
    when = f" on {change.prior_date}" if change.prior_date else ""
    was = format_value(change.prior_value, measurement.unit)
    return f"was {was}{when}: {verdicts[change.significant]}"


def second_reading_text(measurement: Measurement) -> str | None:
    reading = measurement.second_reading
    if reading is None:
        return None
    value = format_value(reading.value, measurement.unit)
    return f"{reading.model} {'agrees' if reading.agrees else 'disagrees'}: {value}"


def is_disputed(measurement: Measurement) -> bool:
    return measurement.second_reading is not None and not measurement.second_reading.agrees


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def plain(text: str) -> str:
    """Someone's text on one line, without control characters."""
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"


def _checked(findings: Findings) -> str:
    review = findings.review
    return f"{review.verdict} by {shorten(plain(review.reader), 64)}" if review else "not verified"


def with_flags(measurement: Measurement) -> str:
    asides = list(measurement.flags[:1])
    if is_disputed(measurement):
        asides.append("a second model disagrees")
    return f"{measurement.text} ({'; '.join(asides)})" if asides else measurement.text


def _from_to(measurement: Measurement) -> str:
    assert measurement.change
    before, now = measurement.change.prior_value, measurement.value
    return f"from {format_value(before, measurement.unit)} to {format_value(now, measurement.unit)}"


def _changes(findings: Findings) -> list[str]:
    changes = [(m, m.change) for m in findings.measurements if m.change]
    if not changes:
        return []
    date = changes[0][1].prior_date
    since = f"since {date}" if date else "since the earlier study"

    def listed(values: list[Measurement]) -> str:
        first = sorted(values, key=lambda m: (not m.headline, not m.flags))[:_MOST_CHANGES]
        more = [f"and {len(values) - len(first)} more"] if len(values) > len(first) else []
        return "; ".join([*map(" ".join, _clauses(findings, first, _from_to)), *more])

    found = []
    if changed := [m for m, change in changes if change.significant]:
        found.append(f"Changed {since}: {listed(changed)}.")
    if unjudged := [m for m, change in changes if change.significant is None and m.headline]:
        found.append(f"Of unknown significance {since}: {listed(unjudged)}.")
    if all(change.significant is False for _, change in changes):
        found.append(f"No compared value has changed by more than its error {since}.")
    return found


def _clauses(
    findings: Findings, chosen: list[Measurement], describe: Callable[[Measurement], str]
) -> Iterator[tuple[str, str]]:
    """Each name and its values: "dural sac area", "L4-L5 68 mm², L5-S1 120 mm²"."""
    named: dict[str, list[tuple[Measurement, str | None]]] = defaultdict(list)
    for section in sections(findings):
        for measurement in section.measurements:
            if measurement in chosen:
                named[measurement.name].append((measurement, section.qualifier(measurement)))
    for group in sorted(named.values(), key=lambda group: not group[0][0].headline):
        first = group[0][0]
        one_level = all(m.level == first.level for m, _ in group)
        entries = [
            " ".join(
                filter(None, [None if one_level else m.level, where and where.lower(), describe(m)])
            )
            for m, where in group
        ]
        yield first.title if one_level else first.label, ", ".join(entries)
