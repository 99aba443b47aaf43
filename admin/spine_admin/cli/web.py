"""`spinenode web`: the dashboard and the API as a process of their own."""

from typing import Annotated

import typer

from spine_admin.cli.errors import plainly
from spine_admin.cli.options import Config, Data, read_settings


def web(
    config: Config = None,
    data: Data = None,
    web_port: Annotated[int | None, typer.Option(help="Its port.", show_default="8080")] = None,
) -> None:
    """Run only the dashboard, the API and the metrics.

    Example: spinenode web --web-port 8080
    """
    settings = read_settings(config, data=data, web_port=web_port)

    from dicom_node.network.errors import CannotListen
    from spine_admin.web.server import run
    from spine_db.database import DatabaseUnusable
    from spine_workers import logs
    from spine_workers.settings import SettingsError

    logs.configure("web", settings.log_level)
    with plainly(CannotListen, DatabaseUnusable, SettingsError):
        run(settings)
