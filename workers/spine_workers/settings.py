"""A node's settings: from flags, then `SPINENODE_*` variables, then `spinenode.toml`."""

import hashlib
import json
import os
import tomllib
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import quote, urlsplit

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    IPvAnyNetwork,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode
from pydantic_settings import SettingsError as UnreadableVariable

from dicom_node.network.settings import (
    AETitle,
    Archive,
    Destination,
    Host,
    Listener,
    NetworkLimits,
    Peer,
    Port,
    Tls,
)
from dicom_node.results.objects import ObjectKind
from spine_models.thresholds import Thresholds

PREFIX = "SPINENODE_"
DEFAULT_FILE = Path("spinenode.toml")
TENTATIVE_FACTOR = 60


class SettingsError(Exception):
    """A setting is wrong. The message names the key, where it was set and what is expected."""


class _Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", hide_input_in_errors=True, allow_inf_nan=False
    )


class Limits(NetworkLimits):
    images_per_study: PositiveInt = Field(20_000, description="A larger study is declined unread.")


class Storage(_Section):
    min_free_gigabytes: float = Field(
        2, ge=0, description="Below this much free disk, senders are told to try later."
    )
    keep_days: float = Field(
        30, gt=0, le=36_500, description="How long a spine study's images are kept. Results stay."
    )
    keep_other_days: float = Field(
        2, gt=0, le=36_500, description="How long the images of any other study are kept."
    )
    keep_reviewed: bool = Field(True, description="Keep reviewed studies' images, for training.")


class Work(_Section):
    attempts: PositiveInt = Field(4, description="Tries at a study before it is shown as failed.")
    retry_seconds: PositiveFloat = Field(
        2, description="The wait before a second try. It doubles each time, up to five minutes."
    )
    lease_seconds: PositiveFloat = Field(
        20, description="A worker that is silent for so long loses its work to another."
    )
    time_limit_seconds: PositiveFloat = Field(
        900, description="A worker that spends longer on one study is ended."
    )

    def back_off(self, failures: int) -> float:
        return min(self.retry_seconds * 2.0 ** min(failures - 1, 30), 300)


class Web(_Section):
    bind: Host = Field("127.0.0.1", description="Beyond loopback, a login and HTTPS are required.")
    hosts: tuple[Host, ...] = Field((), description="The host names that browsers may use.")
    tls: Tls | None = Field(None, description="The certificate and key for HTTPS.")
    proxies: tuple[IPvAnyNetwork, ...] = Field(
        (), description="The addresses of reverse proxies that do HTTPS for it, in place of tls."
    )
    login: bool = Field(False, description="Ask for a login on loopback too.")

    @model_validator(mode="after")
    def _private(self) -> Self:
        if self.tls and not self.tls.certificate:
            raise ValueError("tls needs a certificate")
        if not (self.on_loopback or self.tls or self.proxies):
            raise ValueError("beyond loopback the dashboard needs HTTPS, so set tls or proxies")
        return self

    @property
    def on_loopback(self) -> bool:
        try:
            return ip_address(self.bind).is_loopback
        except ValueError:
            return self.bind == "localhost"

    @property
    def needs_login(self) -> bool:
        """Hosts and proxies are how other machines reach a dashboard that is on loopback."""
        return bool(self.login or self.hosts or self.proxies or not self.on_loopback)


def _listed(value: Any) -> Any:
    """A variable holds a list as JSON, or as items with commas between."""
    if not isinstance(value, str):
        return value
    if value.lstrip().startswith("["):
        return json.loads(value)
    return [item.strip() for item in value.split(",") if item.strip()]


class Settings(_Section):
    """`Settings(...)` reads nothing but its arguments; `load_settings` reads the rest."""

    data: Path = Field(
        Path("spinenode-data"),
        validate_default=True,
        description="The folder for images, results, models and SQLite's files.",
    )
    database_url: str | None = Field(
        None, repr=False, description="postgresql://USER:PASSWORD@HOST/NAME. SQLite if unset."
    )
    broker_url: str | None = Field(
        None, repr=False, description="redis://HOST:6379/0. A file in the data folder if unset."
    )
    ae_title: AETitle = Field("SPINENODE", description="This node's AE title.")
    port: Port = Field(11112, description="The port for C-STORE and C-ECHO.")
    stow_port: Port | None = Field(None, description="The port for STOW-RS. Closed if unset.")
    bind: Host | None = Field(
        None, description="The address to listen on. Loopback until a remote sender is listed."
    )
    senders: Annotated[tuple[Peer, ...], NoDecode, BeforeValidator(_listed)] = Field(
        (), description="Who may store here, each as AET@HOST."
    )
    tls: Tls | None = Field(None, description="The receiver's certificate, key and authority.")
    send_to: Annotated[tuple[Destination, ...], NoDecode, BeforeValidator(_listed)] = Field(
        (), description="Where results go, each as AET@HOST:PORT, a DICOMweb URL or a table."
    )
    archive: Annotated[Archive | None, NoDecode] = Field(
        None, description="The PACS to pull from, as AET@HOST:PORT or a table."
    )
    fetch_priors: bool = Field(False, description="Pull a patient's earlier spine studies.")
    quiet_seconds: float = Field(
        5, ge=0, le=86_400, description="A study is ready when nothing has come for so long."
    )
    device: str = Field(
        "auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$", description="auto, cpu, cuda or cuda:N."
    )
    editable: bool = Field(False, description="Write reports whose shapes OHIF lets readers edit.")
    thresholds: dict[str, Thresholds] = Field(
        {}, description="Limits that replace a measurement's own, by its name."
    )
    log_level: str = Field(
        "info", pattern="^(debug|info|warning|error)$", description="debug, info, warning or error."
    )
    web_port: Port = Field(8080, description="The port of the dashboard and the API.")
    web: Web = Web()
    limits: Limits = Limits()
    storage: Storage = Storage()
    work: Work = Work()

    @field_validator("data")
    @classmethod
    def _absolute(cls, data: Path) -> Path:
        return data.expanduser().absolute()

    @field_validator("database_url")
    @classmethod
    def _known_database(cls, url: str | None) -> str | None:
        if url and not url.startswith(("postgresql://", "postgresql+psycopg://", "sqlite:///")):
            raise ValueError("a database URL starts with postgresql:// or sqlite:///")
        return url

    @field_validator("broker_url")
    @classmethod
    def _known_broker(cls, url: str | None) -> str | None:
        if url and not url.startswith(("redis://", "rediss://", "sqla+sqlite:///")):
            raise ValueError("a broker URL starts with redis://, rediss:// or sqla+sqlite:///")
        try:
            _ = urlsplit(url or "").port
        except ValueError:  # whose message may quote a password
            raise ValueError("a port is a number, and a password is percent-encoded") from None
        return url

    @field_validator("thresholds")
    @classmethod
    def _of_measurements(cls, thresholds: dict[str, Thresholds]) -> dict[str, Thresholds]:
        if thresholds:
            from spine_workers.kinds import check_names  # slow to import

            check_names(thresholds)
        return thresholds

    @field_validator("send_to")
    @classmethod
    def _distinct_and_known(cls, destinations: tuple[Destination, ...]) -> tuple[Destination, ...]:
        if len({destination.name for destination in destinations}) < len(destinations):
            raise ValueError("two destinations have the same name")
        if any(set(destination.objects or ()) - set(ObjectKind) for destination in destinations):
            raise ValueError(f"a destination's objects are among {', '.join(ObjectKind)}")
        return destinations

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.fetch_priors and not self.archive:
            raise ValueError("fetch_priors needs an archive to fetch them from")
        _ = self.listener
        return self

    @property
    def listener(self) -> Listener:
        return Listener(**{name: getattr(self, name) for name in Listener.model_fields})

    @property
    def database_file(self) -> Path:
        return self.data / "spinenode.sqlite"

    @property
    def database(self) -> str:
        return self.database_url or f"sqlite:///{quote(str(self.database_file))}"

    @property
    def broker(self) -> str:
        return self.broker_url or f"sqla+sqlite:///{quote(str(self.data))}/broker.sqlite"

    @property
    def models(self) -> Path:
        return self.data / "models"

    @property
    def wanted(self) -> dict[str, tuple[str, ...] | None]:
        """The kinds of object that each destination takes, by its name. None is every kind."""
        return {destination.name: destination.objects for destination in self.send_to}

    @property
    def digest(self) -> str:
        """Changes with any setting that changes a result."""
        thresholds = {name: limits.model_dump() for name, limits in self.thresholds.items()}
        facts = json.dumps([thresholds, self.editable], sort_keys=True)
        return hashlib.sha256(facts.encode()).hexdigest()

    @property
    def tentative_seconds(self) -> float:
        """The quiet that a decline or an unfinished study needs before anything goes out."""
        return TENTATIVE_FACTOR * self.quiet_seconds


class _Variables(Settings, BaseSettings):  # type: ignore[misc]  # the two model_configs
    """The shape by which pydantic-settings reads variables."""


def settings_file(config: Path | None = None) -> Path | None:
    """The file named by the flag or by SPINENODE_CONFIG, or else ./spinenode.toml if it exists."""
    if named := config or os.environ.get(f"{PREFIX}CONFIG"):
        return Path(named)
    return DEFAULT_FILE if DEFAULT_FILE.exists() else None


def load_settings(config: Path | None = None, **flags: object) -> Settings:
    """Read the file and the variables, and lay over them each flag that is not None."""
    file = settings_file(config)
    layers = {
        f"in {file}": _read_file(file) if file else {},
        f"in the {PREFIX}* variables": _read_variables(),
        "on the command line": {key: value for key, value in flags.items() if value is not None},
    }
    merged: dict[str, Any] = {}
    for layer in layers.values():
        merged = _overlay(merged, layer)
    try:
        return Settings.model_validate(merged)
    except ValidationError as error:
        problems = (_explain(problem["loc"], problem["msg"], layers) for problem in error.errors())
        raise SettingsError("\n".join(problems)) from None


def _read_file(file: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SettingsError(f"Cannot read the settings file {file}: {error.strerror}.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise SettingsError(f"{file} is not valid TOML: {error}.") from None
    if isinstance(values.get("data"), str):  # so that it is one folder wherever a command runs
        values["data"] = file.parent / Path(values["data"]).expanduser()
    return values


def _read_variables() -> dict[str, Any]:
    source = EnvSettingsSource(
        _Variables, env_prefix=PREFIX, env_nested_delimiter="__", env_ignore_empty=True
    )
    try:
        return source()
    except UnreadableVariable as error:
        raise SettingsError(f"A {PREFIX}* variable should hold JSON: {error}.") from None


def _overlay(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    return under | {
        key: _overlay(under[key], value)
        if isinstance(value, dict) and isinstance(under.get(key), dict)
        else value
        for key, value in over.items()
    }


def _explain(key: tuple[int | str, ...], message: str, layers: dict[str, dict[str, Any]]) -> str:
    expected = message.removeprefix("Value error, ").replace(
        "Extra inputs are not permitted", "there is no such setting"
    )
    expected = expected[0].lower() + expected[1:]
    if not key:
        return f"The settings do not fit together: {expected}."
    where = max(reversed(layers), key=lambda name: _depth(layers[name], key))
    return f"Setting {'.'.join(map(str, key))} {where}: {expected}."


def _depth(values: object, key: tuple[int | str, ...]) -> int:
    """How many parts of the key these values hold."""
    if key and isinstance(values, dict) and key[0] in values:
        return 1 + _depth(values[key[0]], key[1:])
    return 0
