"""Input past a stated limit is refused by `spinenode analyze` under a cap on memory and time."""

import json
import struct
import subprocess
import sys
import zlib

import pytest
from pydicom import dcmread, uid
from pydicom.encaps import encapsulate, generate_frames

from tests.support.environment import program
from tests.support.studies import film_study, mr_slice, mr_study, texture, write
from tests.support.wire import encoded

CAPS = ("--data=1500000000", "--cpu=60")  # bytes of memory, and seconds of processor time
_NAME = struct.pack("<HH2s", 0x10, 0x10, b"PN")


def film(**attributes):
    (dataset,) = film_study(texture())
    dataset.update(attributes)
    return dataset


def before_the_name(stuffing):
    return encoded(film()).replace(_NAME, stuffing + _NAME, 1)


def many_pixels(folder):
    write([film(Rows=60_000, Columns=60_000)], folder)
    return "more than 64,000,000 pixels a frame"


def many_mr_pixels(folder):
    (image,) = mr_study([mr_slice(texture())])
    image.Rows = image.Columns = 8000
    write([image], folder)
    return "more than 4,194,304 pixels a frame"


def many_frames(folder):
    write([film(NumberOfFrames=10**9)], folder)
    return "more than 5,000 frames"


def many_films(folder):
    write([film(StudyInstanceUID="1.2") for _ in range(41)], folder)
    return "more than 40 films"


def many_large_films(folder):
    write([film(StudyInstanceUID="1.2", Rows=8000, Columns=8000) for _ in range(10)], folder)
    return "600,000,000 pixels"


def many_elements(folder):
    element = struct.pack("<HH2sH", 9, 0x1001, b"LO", 2) + b"ab"
    (folder / "a.dcm").write_bytes(before_the_name(element * 5_000_000))
    return "far larger than any real one"


def deep_nesting(folder):
    opening = struct.pack("<HH2sHIHHI", 8, 0x1140, b"SQ", 0, 2**32 - 1, 0xFFFE, 0xE000, 2**32 - 1)
    (folder / "a.dcm").write_bytes(before_the_name(opening * 100_000))
    return "nested too deeply"


def deflated_zeros(folder):
    dataset = film()
    dataset.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    (path,) = write([dataset], folder)
    meta_length = 144 + dcmread(path).file_meta.FileMetaInformationGroupLength
    deflater = zlib.compressobj(wbits=-zlib.MAX_WBITS)
    block = deflater.compress(bytes(2**24)) + deflater.flush(zlib.Z_FULL_FLUSH)
    path.write_bytes(path.read_bytes()[:meta_length] + block * 200 + deflater.flush())
    return "far larger than any real one"


def stream_larger_than_its_header(folder):
    (dataset,) = film_study(texture((96, 80)))
    dataset.compress(uid.JPEG2000Lossless)
    (frame,) = generate_frames(dataset.PixelData, number_of_frames=1)
    larger = frame.replace(struct.pack(">II", 80, 96), struct.pack(">II", 30_000, 30_000))
    dataset.PixelData = encapsulate([larger])
    write([dataset], folder)
    return "another size than its header says"


@pytest.mark.parametrize(
    "make",
    [
        many_pixels,
        many_mr_pixels,
        many_frames,
        many_films,
        many_large_films,
        many_elements,
        deep_nesting,
        deflated_zeros,
        stream_larger_than_its_header,
    ],
)
def test_input_past_a_limit_is_refused_with_its_cause(tmp_path, make):
    (tmp_path / "in").mkdir()
    cause = make(tmp_path / "in")
    analyze = [sys.executable, "-m", "spine_admin", "analyze", "in", "--out=out", "--device=cpu"]
    result = subprocess.run(
        [program("prlimit"), *CAPS, *analyze],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=False,
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert cause in result.stdout
    for file in tmp_path.glob("out/*/findings.json"):
        assert json.loads(file.read_text())["status"] == "declined"
