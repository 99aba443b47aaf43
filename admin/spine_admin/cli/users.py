"""`spinenode users` and `audit`: who may use the dashboard and the API, and who did what."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from spine_admin.cli.choosing import actor
from spine_admin.cli.errors import fail, plainly
from spine_admin.cli.options import Config, Data, open_node
from spine_admin.cli.terminal import Json, print_json, say, table

if TYPE_CHECKING:
    from sqlalchemy.orm import Session

app = typer.Typer(no_args_is_help=True, help="Manage logins and API tokens.")

Name = Annotated[str, typer.Argument(help="The user's name. A reader's goes into their reports.")]
RoleName = Literal["viewer", "reader", "admin"]
Label = Annotated[str, typer.Option(help="What tells a user's tokens apart.")]
FromInput = Annotated[
    bool, typer.Option("--password-stdin", help="Read the password from standard input.")
]
_ROLES = "A viewer looks and exports; a reader also reviews; an admin also reprocesses and deletes."


@app.command("list")
def list_users(as_json: Json = False, config: Config = None, data: Data = None) -> None:
    """List the users and their API tokens."""
    from spine_db import users

    with open_node(config, data=data).database.read() as session:
        found = users.accounts(session)
    if as_json:
        print_json(found)
        return
    if not found:
        say("No users yet. Add one with `spinenode users add NAME --role admin`.")
        return
    rows = [
        (a.name, a.role, "yes" if a.has_password else "no", ", ".join(t.name for t in a.tokens))
        for a in found
    ]
    table(("Name", "Role", "Password", "API tokens"), rows)


@app.command()
def add(
    name: Name,
    role: Annotated[RoleName, typer.Option(help=_ROLES)] = "viewer",
    password_stdin: FromInput = False,
    no_password: Annotated[
        bool, typer.Option("--no-password", help="For a program, which uses tokens only.")
    ] = False,
    config: Config = None,
    data: Data = None,
) -> None:
    """Add a user.

    Examples:
      spinenode users add "Reader One" --role reader
      spinenode users add prometheus --no-password
    """
    from spine_db import users
    from spine_db.tables import Role

    hashed = users.NO_PASSWORD if no_password else _new_password(password_stdin)
    with _changing(config, data, "added a user", f"{name} as {role}", create=True) as session:
        users.add(session, name, Role(role), hashed)
    say(f"Added {name} as {role}.")


@app.command()
def remove(name: Name, config: Config = None, data: Data = None) -> None:
    """Remove a user, with their logins and tokens. Their reviews stay."""
    from spine_db import users

    with _changing(config, data, "removed a user", name) as session:
        session.delete(users.named(session, name))
    say(f"Removed {name}.")


@app.command()
def role(
    name: Name,
    role: Annotated[RoleName, typer.Argument(help=_ROLES)],
    config: Config = None,
    data: Data = None,
) -> None:
    """Give a user another role, from their next request on."""
    from spine_db import users
    from spine_db.tables import Role

    with _changing(config, data, "changed a role", f"{name} to {role}") as session:
        users.named(session, name).role = Role(role)
    say(f"{name} now has the role {role}.")


@app.command()
def password(
    name: Name, password_stdin: FromInput = False, config: Config = None, data: Data = None
) -> None:
    """Set a user's password, and log them out everywhere."""
    from spine_db import users

    hashed = _new_password(password_stdin)
    with _changing(config, data, "set a password", name) as session:
        users.set_password(session, users.named(session, name), hashed)
    say(f"Set the password of {name}.")


@app.command()
def token(
    name: Name,
    label: Label = "default",
    days: Annotated[
        int | None, typer.Option(min=1, max=36_500, help="Its life.", show_default="no end")
    ] = None,
    config: Config = None,
    data: Data = None,
) -> None:
    """Print a new API token, which has the user's role. It cannot be shown again.

    Example:
      spinenode users token prometheus > prometheus.token
    """
    from spine_db import users

    lasts = timedelta(days=days) if days else None
    with _changing(config, data, "issued a token", f"{label} of {name}") as session:
        secret = users.issue_token(session, users.named(session, name), label or "default", lasts)
    say(secret)


@app.command()
def revoke(name: Name, label: Label = "default", config: Config = None, data: Data = None) -> None:
    """Revoke one of a user's API tokens."""
    from spine_db import users

    with _changing(config, data, "revoked a token", f"{label} of {name}") as session:
        users.revoke_token(session, users.named(session, name), label)
    say(f"Revoked the token {label} of {name}.")


def audit(
    study: Annotated[
        str | None,
        typer.Argument(metavar="[STUDY]", help="Its id, or its UID even if it is deleted."),
    ] = None,
    limit: Annotated[int, typer.Option(min=1, max=10**9, help="At most so many lines.")] = 50,
    as_json: Json = False,
    config: Config = None,
    data: Data = None,
) -> None:
    """Show who received, viewed, changed, exported and sent what, the newest first.

    Example:
      spinenode audit 1.2.840.113619.2.55.3
    """
    from spine_db.queries import studies, trail

    with open_node(config, data=data).database.read() as session:
        named = studies.named(session, study) if study else ()
        deeds = trail.find(session, named[0].study_uid if named else study, limit=limit).items
    if as_json:
        print_json(deeds)
        return
    rows = [(deed.at, deed.actor, deed.action, deed.study_uid, deed.detail) for deed in deeds]
    table(("When", "Who", "What", "Study", "Detail"), rows)


def _new_password(from_input: bool) -> str:
    from spine_db import users

    if from_input:
        typed = sys.stdin.readline().rstrip("\r\n")
    elif sys.stdin.isatty():
        typed = typer.prompt("Password", hide_input=True, confirmation_prompt=True)
    else:
        fail("Nobody can be asked for a password here. Use --password-stdin.", 2)
    with plainly(users.UserError, code=2):
        return users.hash_password(typed)


@contextmanager
def _changing(
    config: Path | None, data: Path | None, action: str, detail: str, *, create: bool = False
) -> Iterator["Session"]:
    from spine_db import timeline, users

    database = open_node(config, data=data, create=create).database
    with plainly(users.UserError), database.write() as session:
        yield session
        timeline.audit(session, actor(), action, detail=detail)
