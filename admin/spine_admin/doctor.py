"""Checks of a node's set-up. Each tries the real thing, and says how to mend what fails."""

import os
import socket
import ssl
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from shutil import disk_usage
from typing import Literal

from cryptography import x509

from dicom_node.network.errors import Unreachable
from dicom_node.network.sender import echo
from dicom_node.network.settings import Destination, Tls
from dicom_node.network.tls import client_context
from spine_admin.wording import gigabytes
from spine_db import users
from spine_db.database import Database, DatabaseUnusable
from spine_db.jobs import DELIVER
from spine_db.tables import now
from spine_models.findings import Declined
from spine_models.folder import ModelError
from spine_workers.app import BrokerUnusable, Publisher
from spine_workers.kinds import KINDS
from spine_workers.models import Models
from spine_workers.settings import Settings

RENEW_WITHIN = timedelta(days=30)


@dataclass(frozen=True)
class Result:
    state: Literal["ok", "warning", "failed"]
    subject: str
    detail: str
    fix: str | None = None


def _disk(settings: Settings) -> Iterator[Result]:
    folder = next(path for path in (settings.data, *settings.data.parents) if os.path.exists(path))  # noqa: PTH110  # false, not an error, where it may not look
    free, least = disk_usage(folder).free, settings.storage.min_free_gigabytes * 1e9
    detail = f"{gigabytes(free)} is free for {settings.data}."
    more = f"Senders are refused below {gigabytes(least)}: add space, or lower storage.keep_days."
    if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
        fix = "Run as the folder's owner, or set data to a folder that you may write in."
        yield Result("failed", "disk", f"Cannot write in {folder}.", fix)
    elif free < 2 * least:
        yield Result("failed" if free < least else "warning", "disk", detail, more)
    else:
        yield Result("ok", "disk", detail)


def _database(settings: Settings) -> Iterator[Result]:
    accounts: list[users.Account] = []
    if settings.database_url or os.path.exists(settings.data):  # noqa: PTH110
        try:
            with closing(Database.open(settings.database)) as database, database.read() as session:
                accounts = users.accounts(session)
        except DatabaseUnusable as error:
            fix = "Check database_url, that the server runs, and that this user may use it."
            yield Result("failed", "database", str(error), fix)
            return
        yield Result("ok", "database", f"{database.url} answers, and its tables are current.")
    else:
        yield Result("ok", "database", "SQLite, which the first start will set up.")
    if settings.web.needs_login and not any(account.has_password for account in accounts):
        fix = "Add one with `spinenode users add NAME --role admin`."
        yield Result("failed", "users", "The dashboard needs a login, and has no user.", fix)


def _broker(settings: Settings) -> Iterator[Result]:
    if not (settings.broker_url or os.path.exists(settings.data)):  # noqa: PTH110
        yield Result("ok", "broker", "A file, which the first start will set up.")
        return
    try:
        with closing(Publisher(settings)) as publisher:
            publisher.depth(DELIVER)
    except BrokerUnusable as error:
        yield Result("failed", "broker", str(error), "Check broker_url, and that the server runs.")
    else:
        yield Result("ok", "broker", "It answers.")


def _models(settings: Settings) -> Iterator[Result]:
    """Each model measures a phantom, on the device that a worker here would use."""
    import torch

    from spine_models.networks.runtime import choose_device

    try:
        device = choose_device(settings.device)
    except ModelError as error:
        fix = 'Install a CUDA build of torch and NVIDIA\'s driver, or set device = "cpu".'
        yield Result("failed", "GPU", str(error), fix)
        device = torch.device("cpu")
    else:
        name = torch.cuda.get_device_name(device) if device.type == "cuda" else None
        yield Result("ok", "GPU", f"Models run on {name or 'the CPU, which needs no GPU'}.")
    for name, kind in KINDS.items():
        subject = f"{name} model"
        try:
            model = Models(settings.models, str(device)).current(kind)
            count = len(model.assess(kind.phantom(0).study).measurements)
        except ModelError as error:
            fix = f"Go back with `spinenode models use {name} shipped`, or reinstall spinenode."
            yield Result("failed", subject, str(error), fix)
        except Declined as declined:
            detail = f"It loads, but declines a phantom: {declined}"
            yield Result("warning", subject, detail, "Try it with `spinenode analyze` on a study.")
        else:
            version = model.algorithm.version
            yield Result("ok", subject, f"Version {version} gave {count} values on a phantom.")


def _certificates(settings: Settings) -> Iterator[Result]:
    in_use = {
        "tls": settings.tls,
        "web.tls": settings.web.tls,
        "archive.tls": settings.archive and settings.archive.tls,
        **{f"tls of {destination.name}": destination.tls for destination in settings.send_to},
    }
    for key, tls in in_use.items():
        if tls:
            yield from _tls(key, tls)


def _tls(key: str, tls: Tls) -> Iterator[Result]:
    try:
        client_context(tls)
        files = [file for file in (tls.certificate, tls.ca) if file]
        chains = {file: x509.load_pem_x509_certificates(file.read_bytes()) for file in files}
    except (OSError, ValueError) as error:
        cause = error.reason if isinstance(error, ssl.SSLError) else error
        fix = "Give readable PEM files, with a key that fits the certificate and has no password."
        yield Result("failed", key, f"Cannot load its files ({cause or 'not PEM'}).", fix)
        return
    for file, chain in chains.items():
        # A bundle of authorities is good while any of them is.
        pick = min if file == tls.certificate else max
        yield _validity(key, file, pick(chain, key=lambda link: link.not_valid_after_utc))


def _validity(key: str, file: Path, certificate: x509.Certificate) -> Result:
    start, end = certificate.not_valid_before_utc, certificate.not_valid_after_utc
    detail = f"{file} is valid from {start:%Y-%m-%d} to {end:%Y-%m-%d}."
    if not start <= now() <= end:
        return Result("failed", key, detail, "That is not now: renew it, or set the clock.")
    if end - now() < RENEW_WITHIN:
        return Result("warning", key, detail, "Renew it, and restart the node.")
    return Result("ok", key, detail)


def _peers(settings: Settings) -> Iterator[Result]:
    peers = list(settings.send_to)
    if not peers:
        yield Result("warning", "send_to", "Results go nowhere.", "Set it to AET@HOST:PORT.")
    if archive := settings.archive:
        peers.append(Destination(name="archive", address=archive.address, tls=archive.tls))
    for peer in peers:
        try:
            echo(peer, ae_title=settings.ae_title)
        except Unreachable as error:
            fix = f"Check its address and any firewall, and that it accepts {settings.ae_title}."
            yield Result("failed", peer.name, str(error), fix)
        else:
            yield Result("ok", peer.name, "It answers." if peer.url else "It answers C-ECHO.")
    for sender in settings.senders:  # we know no port of theirs to call
        try:
            socket.getaddrinfo(sender.host.partition("/")[0], None)
        except OSError:
            fix = "Correct it in senders, or give its address."
            yield Result("failed", str(sender), "Its host name does not resolve.", fix)


CHECKS = (_disk, _database, _broker, _models, _certificates, _peers)
