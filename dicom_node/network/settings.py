"""Who may send to us, where we send, and the limits of both. Imports no DICOM library."""

import re
from ipaddress import ip_address, ip_network
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    FilePath,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    model_validator,
)

OUR_TITLE = "SPINENODE"
ANY_TITLE = "*"
_HOST_NAME = re.compile(r"(?!.*\.\d+$|\d+$)([\w-]{1,63}\.)*[\w-]{1,63}\.?", re.ASCII)


def _ae_title(title: str) -> str:
    """PS3.5 table 6.2-1, AE."""
    if not re.fullmatch(r"[ -\[\]-~]{1,16}", title := title.strip(" ")):
        raise ValueError("an AE title is 1 to 16 ASCII characters, with no backslash")
    return title


def _host(host: str) -> str:
    host = host.removeprefix("[").removesuffix("]")
    try:
        return host if _HOST_NAME.fullmatch(host) else str(ip_address(host))
    except ValueError:
        raise ValueError("a host is a name or an IP address") from None


def _hosts(hosts: str) -> str:
    return str(ip_network(hosts)) if "/" in hosts else _host(hosts)


AETitle = Annotated[str, AfterValidator(_ae_title)]
Host = Annotated[str, AfterValidator(_host)]
Port = Annotated[int, Field(ge=1, le=65535)]


class _Settings(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", hide_input_in_errors=True, allow_inf_nan=False
    )


class Tls(_Settings):
    """Our side of a TLS connection, as PEM files.

    `ca` signs the other side's certificate. A receiver that has one demands client certificates;
    a sender that has none trusts the system's authorities.
    """

    certificate: FilePath | None = None
    key: FilePath | None = None
    ca: FilePath | None = None

    @model_validator(mode="after")
    def _key_has_certificate(self) -> Self:
        if self.key and not self.certificate:
            raise ValueError("a TLS key needs its certificate")
        return self


class Peer(_Settings):
    """A sender that may store here: `AET@HOST`, where HOST is a name, an address or a network."""

    ae_title: AETitle
    host: Annotated[str, AfterValidator(_hosts)]
    password: SecretStr | None = None  # limits it to STOW-RS, with the AE title as user name

    @model_validator(mode="before")
    @classmethod
    def _parse(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if not (match := re.fullmatch(r"(?P<ae_title>.+)@(?P<host>[^@]+)", value)):
            raise ValueError("write a sender as AET@HOST, such as PACS@10.0.0.5")
        return match.groupdict()

    def __str__(self) -> str:
        return f"{self.ae_title}@{self.host}"


class Remote(_Settings):
    """An application entity that we call: `AET@HOST:PORT`."""

    ae_title: AETitle
    host: Host
    port: Port

    @model_validator(mode="before")
    @classmethod
    def _parse(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if not (match := re.fullmatch(r"(?P<ae_title>.+)@(?P<host>[^@]+):(?P<port>\d+)", value)):
            raise ValueError("write it as AET@HOST:PORT, such as PACS@10.0.0.5:104")
        return match.groupdict()

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.ae_title}@{host}:{self.port}"


class Destination(_Settings):
    """Where results go: a DICOM `address`, or the `url` of a DICOMweb service.

    A bare string is either of the two. The name, which delivery is tracked by, defaults to it.
    """

    name: str = Field(default="", max_length=200)
    address: Remote | None = None
    url: str | None = None
    objects: tuple[str, ...] | None = None  # None is every kind
    retries: int = Field(default=300, ge=0)
    timeout_seconds: PositiveFloat = 30
    tls: Tls | None = None
    username: str | None = None
    password: SecretStr | None = None
    token: SecretStr | None = None

    @model_validator(mode="before")
    @classmethod
    def _parse(cls, value: Any) -> Any:
        if isinstance(value, str):
            value = {"url" if "://" in value else "address": value}
        if isinstance(value, dict) and not value.get("name"):
            address = value.get("address")
            where = Remote.model_validate(address) if address else value.get("url", "")
            return value | {"name": str(where)}
        return value

    @model_validator(mode="after")
    def _one_protocol(self) -> Self:
        if (self.address is None) == (self.url is None):
            raise ValueError("a destination has either an address (AET@HOST:PORT) or a url")
        if self.url is None:
            if self.username or self.password or self.token:
                raise ValueError("username, password and token go with a url")
            return self
        url = urlsplit(self.url)
        if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
            raise ValueError("a DICOMweb url starts with http:// or https:// and names a host")
        _host(url.hostname)
        if self.token and not re.fullmatch("[!-~]+", self.token.get_secret_value()):
            raise ValueError("a token is printable ASCII with no spaces")
        if url.username or url.query:
            raise ValueError("put credentials in username and password, or token, not in the url")
        if self.tls and url.scheme != "https":
            raise ValueError("tls goes with an https:// url")
        if bool(self.username) != bool(self.password) or (self.username and self.token):
            raise ValueError("give either username and password, or token")
        return self


class Archive(_Settings):
    """A PACS that we query and retrieve from. A bare string is its address."""

    address: Remote
    method: Literal["get", "move"] = "get"
    timeout_seconds: PositiveFloat = 300
    tls: Tls | None = None

    @model_validator(mode="before")
    @classmethod
    def _parse(cls, value: Any) -> Any:
        return {"address": value} if isinstance(value, str) else value


class NetworkLimits(_Settings):
    object_megabytes: PositiveInt = Field(2048, description="A larger object is refused.")
    # Lower, because whoever reads it inflates all of it in memory.
    inflated_megabytes: PositiveInt = Field(
        256, description="A deflated object that inflates to more is refused."
    )
    associations: PositiveInt = Field(
        64, description="Transfers at once. A further sender is told to try later."
    )
    idle_seconds: float = Field(
        60, gt=0, le=86_400, description="A sender that is silent for so long is dropped."
    )


class Listener(_Settings):
    """Where the receiver listens, and to whom."""

    ae_title: AETitle = OUR_TITLE
    port: Port = 11112
    stow_port: Port | None = None
    bind: Host | None = None
    senders: tuple[Peer, ...] = ()
    tls: Tls | None = None
    limits: NetworkLimits = NetworkLimits()

    @model_validator(mode="after")
    def _guarded(self) -> Self:
        if not self.senders and not _is_loopback(self.host):
            raise ValueError(f"list the senders that may store here before binding to {self.host}")
        if self.tls and not self.tls.certificate:
            raise ValueError("a receiver needs a certificate for TLS")
        return self

    @property
    def host(self) -> str:
        """`bind`, or else loopback until a sender on another machine is listed."""
        if self.bind:
            return self.bind
        remote = [peer.host for peer in self.senders if not _is_loopback(peer.host)]
        if not remote:
            return "127.0.0.1"
        return "::" if any(":" in host for host in remote) else "0.0.0.0"


def _is_loopback(hosts: str) -> bool:
    if _HOST_NAME.fullmatch(hosts):
        return hosts == "localhost"
    return ip_network(hosts).is_loopback
