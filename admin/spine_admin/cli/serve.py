"""The commands that run a node: all of it, or one process of it."""

import logging
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from spine_admin.cli.errors import fail, plainly
from spine_admin.cli.options import Config, Data, open_node, read_settings

if TYPE_CHECKING:
    from spine_admin.supervisor import Child
    from spine_workers.settings import Settings

Port = Annotated[int | None, typer.Option(help="The DICOM port.", show_default="11112")]
AETitle = Annotated[str | None, typer.Option(help="Our AE title.", show_default="SPINENODE")]
Senders = Annotated[
    list[str] | None,
    typer.Option(metavar="AET@HOST", help="A peer that may store here. Repeat for several."),
]
SendTo = Annotated[
    list[str] | None,
    typer.Option(metavar="AET@HOST:PORT", help="Where results go. Repeat for several."),
]
Quiet = Annotated[
    float | None,
    typer.Option(help="A study is ready when nothing has come for so long.", show_default="5"),
]
Device = Annotated[str | None, typer.Option(help="cpu, cuda or cuda:N.", show_default="auto")]


def serve(
    config: Config = None,
    data: Data = None,
    port: Port = None,
    ae_title: AETitle = None,
    web_port: Annotated[
        int | None, typer.Option(help="The dashboard's port.", show_default="8080")
    ] = None,
    sender: Senders = None,
    send_to: SendTo = None,
    quiet_seconds: Quiet = None,
    device: Device = None,
) -> None:
    """Run a whole node: receive studies, measure them and send the results.

    Example: spinenode serve --sender PACS@10.0.0.5 --send-to PACS@10.0.0.5:104
    """
    node = open_node(
        config,
        create=True,
        data=data,
        port=port,
        ae_title=ae_title,
        web_port=web_port,
        senders=sender or None,
        send_to=send_to or None,
        quiet_seconds=quiet_seconds,
        device=device,
    )
    node.database.close()  # no connection may cross a fork
    settings = _logging("serve", node.settings)

    from spine_admin.supervisor import Child, supervise
    from spine_workers import processes

    if not settings.send_to:
        logging.getLogger(__name__).warning("No destination is set, so results stay here.")
    children = [
        Child("receiver", partial(processes.receiver, settings)),
        Child("scheduler", partial(processes.scheduler, settings)),
        *_workers(settings, None),
        Child("web", partial(_web, settings), essential=False),
    ]
    raise typer.Exit(supervise(children, settings.log_level, _start_errors()))


def receiver(
    config: Config = None,
    data: Data = None,
    port: Port = None,
    ae_title: AETitle = None,
    sender: Senders = None,
) -> None:
    """Run only the receiver, which stores what senders bring."""
    from spine_workers import processes

    flags = {"data": data, "port": port, "ae_title": ae_title, "senders": sender or None}
    with plainly(*_start_errors()):
        processes.receiver(_logging("receiver", read_settings(config, **flags)))


def scheduler(config: Config = None, data: Data = None, quiet_seconds: Quiet = None) -> None:
    """Run only the scheduler, which indexes images, queues work and removes old files."""
    from spine_workers import processes

    settings = read_settings(config, data=data, quiet_seconds=quiet_seconds)
    with plainly(*_start_errors()):
        processes.scheduler(_logging("scheduler", settings))


def worker(
    config: Config = None,
    data: Data = None,
    queue: Annotated[
        list[str] | None,
        typer.Option(
            help="lumbar, cervical, deliver or pull. Repeat for several.",
            show_default="all",
        ),
    ] = None,
    device: Device = None,
    ae_title: AETitle = None,
    send_to: SendTo = None,
    quiet_seconds: Quiet = None,
) -> None:
    """Run only workers: one process for the models, one for delivery and one for pulls.

    Example: spinenode worker --queue lumbar --device cuda:1
    """
    from spine_admin.supervisor import supervise

    settings = read_settings(
        config,
        data=data,
        device=device,
        ae_title=ae_title,
        send_to=send_to or None,
        quiet_seconds=quiet_seconds,
    )
    children = _workers(_logging("worker", settings), queue)
    if len(children) > 1:
        raise typer.Exit(supervise(children, settings.log_level, _start_errors()))
    with plainly(*_start_errors()):
        children[0].run()


def _workers(settings: "Settings", asked: list[str] | None) -> list["Child"]:
    """Sending and pulling get processes of their own, so that a slow PACS holds up no GPU."""
    from spine_admin.supervisor import Child
    from spine_db.jobs import DELIVER, PULL
    from spine_workers import processes
    from spine_workers.kinds import KINDS
    from spine_workers.worker import QUEUES  # imported before the fork, once for all children

    named = {name for names in asked or () for name in names.split(",")}
    if not named <= set(QUEUES):
        fail(f"The queues are {', '.join(QUEUES)}.", 2)
    wanted = named or {queue for queue in QUEUES if queue != PULL or settings.archive}
    groups = {"measurer": list(KINDS), "deliverer": [DELIVER], "puller": [PULL]}
    return [
        Child(name, partial(processes.worker, settings, queues))
        for name, group in groups.items()
        if (queues := [queue for queue in group if queue in wanted])
    ]


def _web(settings: "Settings") -> None:
    from spine_admin.web.server import run

    run(settings)


def _logging(role: str, settings: "Settings") -> "Settings":
    from spine_workers import logs

    logs.configure(role, settings.log_level)
    return settings


def _start_errors() -> tuple[type[Exception], ...]:
    from dicom_node.network.errors import CannotListen
    from spine_db.database import DatabaseUnusable
    from spine_workers.settings import SettingsError

    return CannotListen, DatabaseUnusable, SettingsError
