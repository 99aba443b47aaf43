"""Users, their passwords and their tokens. Only hashes of the two are stored."""

import hashlib
import re
import secrets
import unicodedata
from dataclasses import dataclass
from datetime import datetime, timedelta

from cryptography.exceptions import InvalidKey
from cryptography.hazmat.primitives.kdf.argon2 import Argon2id
from sqlalchemy import delete, or_, select
from sqlalchemy.orm import Session

from spine_db.tables import Role, Token, User, now

PASSWORD_LENGTHS = range(12, 1025)
LOGIN_LASTS = timedelta(hours=12)
NO_PASSWORD = ""  # of a user who has tokens only


class UserError(Exception):
    """The message says what is wrong, in a sentence."""


@dataclass(frozen=True)
class ApiToken:
    name: str
    created_at: datetime
    expires_at: datetime | None


@dataclass(frozen=True)
class Account:
    name: str
    role: Role
    has_password: bool
    tokens: tuple[ApiToken, ...]


def hash_password(password: str) -> str:
    """Argon2id, at the second setting that RFC 9106 recommends. Slow, so not for a transaction."""
    if len(password) not in PASSWORD_LENGTHS:
        least, most = PASSWORD_LENGTHS[0], PASSWORD_LENGTHS[-1]
        raise UserError(f"A password has {least} to {most:,} characters.")
    hasher = Argon2id(
        salt=secrets.token_bytes(16), length=32, iterations=3, lanes=4, memory_cost=64 * 1024
    )
    return hasher.derive_phc_encoded(_typed(password))


def check_password(session: Session, name: str, password: str) -> User | None:
    """Takes as long for an unknown name as for a wrong password."""
    user = find(session, name)
    if user is None or user.password_hash == NO_PASSWORD:
        hash_password(secrets.token_hex())
        return None
    try:
        Argon2id.verify_phc_encoded(_typed(password), user.password_hash)
    except InvalidKey:
        return None
    return user


def find(session: Session, name: str) -> User | None:
    return session.scalar(select(User).filter_by(name=name))


def named(session: Session, name: str) -> User:
    if (user := find(session, name)) is None:
        raise UserError(f"There is no user {name!a}.")
    return user


def add(session: Session, name: str, role: Role, password_hash: str) -> None:
    # Reports carry a reader's name, so it has to fit a DICOM person name.
    if not re.fullmatch(r"\w[\w .,'@-]{0,59}", name) or name != name.strip():
        raise UserError("A name has up to 60 letters, digits, spaces and . , ' @ - _")
    if name.casefold() in (known.casefold() for known in session.scalars(select(User.name))):
        raise UserError(f"There is already a user {name!a}.")
    session.add(User(name=name, role=role, password_hash=password_hash))


def set_password(session: Session, user: User, password_hash: str) -> None:
    """Also logs the user out everywhere. Their API tokens stay."""
    user.password_hash = password_hash
    session.execute(delete(Token).filter_by(user_id=user.id, name=None))


def issue_token(session: Session, user: User, name: str | None, lasts: timedelta | None) -> str:
    """A secret that is known only now. A login is a token with no name."""
    session.execute(delete(Token).where(Token.expires_at <= now()))
    if name and session.scalar(select(Token.id).filter_by(user_id=user.id, name=name)):
        raise UserError(f"{user.name} has a token called {name!a}. Revoke it, or give a label.")
    secret = f"spine_{secrets.token_urlsafe(32)}"
    expires_at = now() + lasts if lasts else None
    session.add(Token(user_id=user.id, name=name, digest=_digest(secret), expires_at=expires_at))
    return secret


def revoke_token(session: Session, user: User, name: str) -> None:
    token = session.scalar(select(Token).filter_by(user_id=user.id, name=name))
    if token is None:
        raise UserError(f"{user.name} has no token called {name!a}.")
    session.delete(token)


def log_out(session: Session, secret: str) -> None:
    session.execute(delete(Token).filter_by(digest=_digest(secret), name=None))


def holder(session: Session, secret: str) -> User | None:
    valid = or_(Token.expires_at.is_(None), Token.expires_at > now())
    return session.scalar(select(User).join(Token).where(Token.digest == _digest(secret), valid))


def accounts(session: Session) -> list[Account]:
    tokens = session.scalars(select(Token).where(Token.name.is_not(None)).order_by(Token.id)).all()
    return [
        Account(
            user.name,
            user.role,
            user.password_hash != NO_PASSWORD,
            tuple(
                ApiToken(str(token.name), token.created_at, token.expires_at)
                for token in tokens
                if token.user_id == user.id
            ),
        )
        for user in session.scalars(select(User).order_by(User.name))
    ]


def _typed(password: str) -> bytes:
    """The same bytes from a terminal and a browser, however each composes its accents."""
    return unicodedata.normalize("NFC", password).encode(errors="replace")


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
