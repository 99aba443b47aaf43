"""The commented settings file, made from the settings' own descriptions and defaults."""

import json
import textwrap
from collections.abc import Iterator, Mapping
from pathlib import Path

from pydantic import BaseModel

from spine_workers.settings import Settings

_HEAD = """\
# Settings of spinenode. To change one, remove the # before its line.
# Flags, and variables such as SPINENODE_PORT or SPINENODE_WEB__BIND, override this file.
# `spinenode doctor` checks it all.
"""
_PEM = {"certificate": "/etc/spinenode/node.crt", "key": "/etc/spinenode/node.key"}
_EXAMPLES: dict[str, object] = {  # for settings that are unset or empty by default
    "database_url": "postgresql://spinenode:PASSWORD@localhost/spinenode",
    "broker_url": "redis://localhost:6379/0",
    "stow_port": 11113,
    "bind": "0.0.0.0",
    "senders": ["PACS@192.0.2.5"],
    "tls": _PEM | {"ca": "/etc/spinenode/ca.crt"},
    "send_to": ["PACS@192.0.2.5:104", {"address": "VNA@192.0.2.6:104", "objects": ["sr", "pdf"]}],
    "archive": "PACS@192.0.2.5:104",
    "thresholds": {"dural_sac_area": {"below": [100, 75]}},
    "web.hosts": ["spine.example.org"],
    "web.tls": _PEM,
    "web.proxies": ["192.0.2.9"],
}


def render(chosen: Mapping[str, object]) -> str:
    """With these settings in force, and every other one as a comment."""
    return "\n".join([_HEAD, *_lines(Settings, "", chosen)])


def _lines(section: type[BaseModel], prefix: str, chosen: Mapping[str, object]) -> Iterator[str]:
    tables = {}
    for name, field in section.model_fields.items():
        if isinstance(field.default, BaseModel):
            tables[name] = type(field.default)
            continue
        key = prefix + name
        is_example = key in _EXAMPLES and key not in chosen
        about = f"{field.description or ''}{' For example:' * is_example}"
        yield from (f"# {line}" for line in textwrap.wrap(about, 98))
        value = chosen.get(key, _EXAMPLES.get(key, field.default))
        yield f"{'' if key in chosen else '#'}{name} = {_toml(value)}\n"
    for name, table in tables.items():
        yield f"[{name}]\n"
        yield from _lines(table, f"{name}.", chosen)


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{key} = {_toml(item)}' for key, item in value.items())} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(str(value) if isinstance(value, Path) else value, ensure_ascii=False)
