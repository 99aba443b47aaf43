"""The web process."""

import logging
import socket
import ssl

import uvicorn

from dicom_node.network.errors import CannotListen, explain
from dicom_node.network.settings import Tls
from spine_admin.web.app import create_app
from spine_workers.node import Node
from spine_workers.settings import Settings

logger = logging.getLogger(__name__)


def run(settings: Settings) -> None:
    """Serve until a signal. Raises `CannotListen`, or what `Node.open` does."""
    web, tls = settings.web, settings.web.tls or Tls()
    config = uvicorn.Config(
        create_app(Node.open(settings)),
        log_config=None,
        access_log=False,  # addresses hold what people search for
        server_header=False,
        ws="none",
        lifespan="off",
        proxy_headers=bool(web.proxies),
        forwarded_allow_ips=[str(proxy) for proxy in web.proxies],
        timeout_graceful_shutdown=5,
        ssl_certfile=tls.certificate,
        ssl_keyfile=tls.key,
        ssl_keyfile_password="-",  # or OpenSSL would wait at a prompt for an encrypted key
        ssl_ca_certs=tls.ca,
        ssl_cert_reqs=ssl.CERT_REQUIRED if tls.ca else ssl.CERT_NONE,
        ssl_ciphers="ECDHE+AESGCM:ECDHE+CHACHA20",
    )
    family, host = (
        (socket.AF_INET6, f"[{web.bind}]") if ":" in web.bind else (socket.AF_INET, web.bind)
    )
    url = f"{'https' if web.tls else 'http'}://{host}:{settings.web_port}"
    try:
        config.load()
        listener = socket.create_server((web.bind, settings.web_port), family=family)
    except OSError as error:
        raise CannotListen(f"Cannot serve the dashboard at {url}: {explain(error)}.") from None
    # Connections inherit this. Without it, a short answer on a kept connection takes 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    logger.info("The dashboard is at %s.", url)
    uvicorn.Server(config).run([listener])
