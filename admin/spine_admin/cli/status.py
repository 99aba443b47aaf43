"""`spinenode status` and `doctor`: how a node is doing, and what is wrong with its set-up."""

from typing import TYPE_CHECKING, Annotated

import typer

from spine_admin.cli.options import Config, Data, open_node, read_settings
from spine_admin.cli.terminal import Json, print_json, progress, say, table

if TYPE_CHECKING:
    from spine_admin.overview import Overview


def status(
    days: Annotated[int, typer.Option(min=1, max=31, help="How far back activity goes.")] = 1,
    as_json: Json = False,
    config: Config = None,
    data: Data = None,
) -> None:
    """Show processes, queues, deliveries and recent activity. Exits with 1 if a part is down.

    Example:
      spinenode status --days 7
    """
    from spine_admin.overview import overview

    state = overview(open_node(config, data=data), days)
    if as_json:
        print_json(state)
    else:
        _print(state)
    raise typer.Exit(1 if state.problems else 0)


def doctor(as_json: Json = False, config: Config = None, data: Data = None) -> None:
    """Check the disk, database, broker, GPU, models, certificates and peers, and say what to fix.

    Exits with 1 if a check fails, and with 2 if a setting is wrong.

    Example:
      spinenode doctor --config /etc/spinenode.toml
    """
    settings = read_settings(config, data=data)

    from spine_admin.doctor import CHECKS

    checks = progress(CHECKS, len(CHECKS), "Checking")
    results = [result for check in checks for result in check(settings)]
    if as_json:
        print_json(results)
    else:
        table(None, [(r.state, r.subject, f"{r.detail} {r.fix or ''}") for r in results])
    raise typer.Exit(1 if any(result.state == "failed" for result in results) else 0)


def _print(state: "Overview") -> None:
    from spine_admin.wording import gigabytes
    from spine_db.queries.health import duration

    for problem in state.problems or ["The node is running."]:
        say(problem)
    lately, disk = state.activity, state.disk
    median, slow = lately.median_turnaround_seconds, lately.p95_turnaround_seconds
    span = "24 hours" if lately.days == 1 else f"{lately.days} days"
    facts = {
        "Studies": ", ".join(f"{count:,} {name}" for name, count in state.studies.items()),
        "Arrived": f"{lately.arrived:,} in the last {span}",
        "Last arrival": lately.last_arrival,
        "Turnaround": median and slow and f"median {duration(median)}, 95% within {duration(slow)}",
        "Disk": f"{gigabytes(disk.free_bytes)} free of {gigabytes(disk.total_bytes)}",
    }
    say()
    table(None, [(name, fact) for name, fact in facts.items() if fact])
    tables: dict[tuple[str, ...], list[tuple[object, ...]]] = {
        ("Process", "Host", "Pid", "Queues", "Device", "Since"): [
            (p.role, p.host, p.pid, ", ".join(p.queues), p.device, p.started_at)
            for p in state.processes
        ],
        ("Queue", "Depth", "Oldest", "Workers"): [
            (q.name, q.depth, duration(q.oldest_seconds) if q.oldest_seconds else "", q.workers)
            for q in state.queues
        ],
        ("Destination", "Pending", "Failed", "Last error"): [
            (u.destination, u.pending, u.failed, u.last_error) for u in state.unsent
        ],
        ("Declined", "Why"): [(d.count, d.reason) for d in lately.declines],
        ("Study", "When", f"Alerts ({state.alert_count:,})"): [
            (alert.study_id, alert.at, alert.text) for alert in state.alerts
        ],
    }
    for headings, rows in tables.items():
        if rows:
            say()
            table(headings, rows)
