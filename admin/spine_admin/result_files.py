"""A study's results as a folder of files."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from dicom_node.results.objects import ObjectKind, ResultObject

_OURS = re.compile(rf"({'|'.join(ObjectKind)})(-\d+)?\.dcm")


def folder_name(study_uid: str) -> str:
    """The UID itself, unless it is no UID and so could be any path."""
    if re.fullmatch(r"[0-9][0-9.]{0,127}", study_uid):
        return study_uid
    return f"study-{hashlib.sha256(study_uid.encode()).hexdigest()[:16]}"


def write_objects(folder: Path, objects: Iterable[ResultObject]) -> None:
    """Write `sr.dcm`, `picture.dcm`, `picture-2.dcm` and so on, in place of an earlier run's."""
    folder.mkdir(parents=True, exist_ok=True)
    for file in folder.iterdir():
        if _OURS.fullmatch(file.name):
            file.unlink()
    seen: Counter[str] = Counter()
    for result in objects:
        seen[result.kind] += 1
        stem = f"{result.kind}-{seen[result.kind]}".removesuffix("-1")
        (folder / f"{stem}.dcm").write_bytes(result.content)
