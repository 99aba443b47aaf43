"""A stand-in PACS that keeps what it is sent in memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from pynetdicom import AE, AllStoragePresentationContexts, evt

AE_TITLE = "DEMOPACS"


@dataclass
class Pacs:
    port: int = 0
    received: list[bytes] = field(default_factory=list)  # Part 10 files, in order of arrival

    @property
    def address(self) -> str:
        return f"{AE_TITLE}@127.0.0.1:{self.port}"

    def store(self, event: evt.Event) -> int:
        self.received.append(event.encoded_dataset())
        return 0


@contextmanager
def running_pacs() -> Iterator[Pacs]:
    pacs = Pacs()
    entity = AE(AE_TITLE)
    entity.supported_contexts = AllStoragePresentationContexts
    entity.maximum_pdu_size = 0
    handlers = [(evt.EVT_C_STORE, pacs.store)]
    server = entity.start_server(("127.0.0.1", 0), block=False, evt_handlers=handlers)  # type: ignore[arg-type]
    assert server is not None
    pacs.port = server.server_address[1]
    try:
        yield pacs
    finally:
        entity.shutdown()
