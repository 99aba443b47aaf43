"""What became of an object that we sent."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Outcome:
    state: Literal["stored", "retry", "refused"]
    detail: str = ""  # never the other side's own comment, which may name the patient
    attempted: bool = True  # false where no byte of the object can have left


_DUPLICATE = 0x0111
# PS3.4 table B.2-1 and PS3.18 table I.2-2. Archives use the other failures, most of Cxxx among
# them, for passing trouble too, so those are tried again.
_REFUSALS = {
    0x0117: "the instance is invalid",
    0x0122: "it does not take this SOP class",
    0xA800: "it does not take this SOP class",
    0xA900: "the data set does not match its SOP class",
    0xC000: "it cannot understand the object",
    0xC122: "it does not take this transfer syntax",
}


def of_status(status: int) -> Outcome:
    """The meaning of a C-STORE status, or of a STOW-RS failure or warning reason."""
    if status in (0x0000, _DUPLICATE):
        return Outcome("stored")
    if status in (0x0001, 0x0107, 0x0116) or status >> 12 == 0xB:  # PS3.7 annex C
        return Outcome("stored", f"Stored with warning status {status:04X}.")
    if reason := _REFUSALS.get(0xA900 if status >> 8 == 0xA9 else status):
        return Outcome("refused", f"The destination refused it: {reason} (status {status:04X}).")
    trouble = "is out of resources" if status >> 8 == 0xA7 else "could not store it"
    return Outcome("retry", f"The destination {trouble} (status {status:04X}).")
