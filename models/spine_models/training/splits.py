"""Splitting patients by a hash, so that new patients never move the old ones."""

import hashlib
from typing import Literal

Split = Literal["train", "validation", "test"]


def patient_hash(patient: str) -> int:
    return int.from_bytes(hashlib.sha256(patient.encode()).digest()[:8])


def split_by_hash(patient: str) -> Split:
    """70:15:15."""
    percent = patient_hash(patient) % 100
    return "test" if percent < 15 else "validation" if percent < 30 else "train"
