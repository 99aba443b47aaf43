"""Who is asking, what they may do, and which study they mean."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, HTTPException, Path, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from spine_db import timeline, users
from spine_db.queries import studies, trail
from spine_db.queries.asking import LARGEST_ID
from spine_db.queries.studies import StudySummary
from spine_db.tables import Role
from spine_workers.node import Node

COOKIE = "spinenode_login"
_RANKS = list(Role)
_bearer = HTTPBearer(auto_error=False, description="A token from `spinenode users token`.")


@dataclass(frozen=True)
class Visitor:
    name: str
    role: Role
    logged_in: bool = True

    def may(self, role: str) -> bool:
        return _RANKS.index(self.role) >= _RANKS.index(Role(role))


_ON_LOOPBACK = Visitor("Someone on this machine", Role.ADMIN, logged_in=False)


async def _node(request: Request) -> Node:
    node: Node = request.app.state.node
    return node


TheNode = Annotated[Node, Depends(_node)]


def _visitor(
    request: Request,
    node: TheNode,
    token: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)],
) -> Visitor:
    """A token holds its bearer to its role, even where no login is needed."""
    visitor = _ON_LOOPBACK
    if token or node.settings.web.needs_login:
        secret = token.credentials if token else request.cookies.get(COOKIE, "")
        with node.database.read() as session:
            if (user := users.holder(session, secret)) is None:
                challenge = {"WWW-Authenticate": "Bearer"}
                raise HTTPException(401, "Log in, or send a valid API token.", challenge)
            visitor = Visitor(user.name, user.role)
    request.state.visitor = visitor
    return visitor


Viewer = Annotated[Visitor, Depends(_visitor)]


def _at_least(role: Role) -> Callable[[Visitor], Visitor]:
    def check(visitor: Viewer) -> Visitor:
        if not visitor.may(role):
            raise HTTPException(403, f"This needs the {role} role.")
        return visitor

    return check


Reader = Annotated[Visitor, Depends(_at_least(Role.READER))]
Admin = Annotated[Visitor, Depends(_at_least(Role.ADMIN))]


def _study(
    node: TheNode,
    _: Viewer,
    study: Annotated[str, Path(max_length=256, description="A study's id or its UID.")],
) -> StudySummary:
    with node.database.read() as session:
        found = studies.named(session, study)
    if not found:
        raise HTTPException(404, "There is no such study. It may have been deleted.")
    if len(found) > 1:
        ids = ", ".join(str(match.id) for match in found)
        raise HTTPException(409, f"This UID covers several patients or kinds. Use an id: {ids}.")
    return found[0]


TheStudy = Annotated[StudySummary, Depends(_study)]
RowId = Annotated[int, Path(ge=0, le=LARGEST_ID)]


def record_look(node: Node, visitor: Visitor, study: StudySummary | None = None) -> None:
    """Put a look at a study, or at a list of them, in the audit trail, once in a few minutes."""
    deed = (visitor.name, "viewed", study.study_uid) if study else (visitor.name, "searched", None)
    with node.database.read() as session:
        if trail.noted_lately(session, *deed):
            return
    with node.database.write() as session:
        timeline.audit(session, *deed)
