"""Logging in and out."""

import re
import time
from collections import deque
from dataclasses import dataclass, field
from typing import Annotated

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse

from spine_admin.web.rendering import render
from spine_admin.web.visitors import COOKIE, TheNode
from spine_db import timeline, users
from spine_workers.node import Node

router = APIRouter(include_in_schema=False)

PAUSE_SECONDS = 300
TRIES_A_NAME, TRIES_AN_ADDRESS = 5, 50


@dataclass
class Throttle:
    """Slows guessing down without letting one machine lock a user out on another."""

    one_at_a_time: CapacityLimiter = field(default_factory=lambda: CapacityLimiter(1))
    tries: deque[tuple[float, str, str]] = field(default_factory=lambda: deque(maxlen=10_000))

    def admit(self, address: str, name: str) -> bool:
        since = time.monotonic() - PAUSE_SECONDS
        names = [tried for at, source, tried in self.tries if source == address and at > since]
        if len(names) >= TRIES_AN_ADDRESS or names.count(name) >= TRIES_A_NAME:
            return False
        self.tries.append((time.monotonic(), address, name))
        return True

    def forgive(self, address: str, name: str) -> None:
        for entry in [entry for entry in self.tries if entry[1:] == (address, name)]:
            self.tries.remove(entry)


@router.get("/login")
def login_page(request: Request, node: TheNode, then: str = "/") -> Response:
    if not node.settings.web.needs_login:
        return RedirectResponse("/", 303)
    with node.database.read() as session:
        nobody = not any(account.has_password for account in users.accounts(session))
    return render(request, "login.html", then=then, nobody=nobody)


@router.post("/login")
async def log_in(
    request: Request,
    node: TheNode,
    name: Annotated[str, Form(max_length=100, pattern=r"^[^\x00]*$")],
    password: Annotated[str, Form(max_length=2000)],
    then: Annotated[str, Form()] = "/",
) -> Response:
    throttle: Throttle = request.app.state.throttle
    address, name = request.client.host if request.client else "", name.strip()
    if not throttle.admit(address, name):
        problem = "Too many tries. Wait five minutes."
        return render(request, "login.html", 429, then=then, name=name, problem=problem)
    # Each check takes 64 MB, on purpose.
    secret = await to_thread.run_sync(
        _log_in, node, name, password, address, limiter=throttle.one_at_a_time
    )
    if secret is None:
        problem = "The name or the password is wrong."
        return render(request, "login.html", 401, then=then, name=name, problem=problem)
    throttle.forgive(address, name)
    response = RedirectResponse(then if re.fullmatch(r"/(\w[!-~]*|\?[!-~]*)", then) else "/", 303)
    response.set_cookie(COOKIE, secret, httponly=True, secure=request.url.scheme == "https")
    return response


@router.post("/logout")
def log_out(request: Request, node: TheNode) -> Response:
    with node.database.write() as session:
        users.log_out(session, request.cookies.get(COOKIE, ""))
    response = RedirectResponse("/login", 303)
    response.delete_cookie(COOKIE)
    return response


def _log_in(node: Node, name: str, password: str, address: str) -> str | None:
    with node.database.read() as session:
        checked = users.check_password(session, name, password)
    with node.database.write() as session:
        user = users.find(session, name)
        if user and checked and user.password_hash == checked.password_hash:
            timeline.audit(session, user.name, "logged in", detail=address)
            return users.issue_token(session, user, None, users.LOGIN_LASTS)
        # An unknown name is left out, as it may be a password typed in the wrong field.
        timeline.audit(
            session, user.name if user else "unknown", "failed to log in", detail=address
        )
    return None
