import subprocess
import weakref

import numpy as np
import pytest
from pydicom import dcmread, uid
from pydicom.encaps import encapsulate, generate_frames

from dicom_node.images.header import FOR_PROCESSING
from dicom_node.images.sources import Sources
from spine_models.findings import Declined, ImageKey
from tests.support.environment import program
from tests.support.studies import enhanced, film_study, mr_slice, mr_study, texture, write

DCMTK = {
    "implicit": ("dcmconv", "+ti"),
    "no preamble, implicit": ("dcmconv", "-F", "+ti"),
    "no preamble, explicit": ("dcmconv", "-F", "+te"),
    "big endian": ("dcmconv", "+tb"),
    "deflated": ("dcmconv", "+td"),
    "JPEG lossless": ("dcmcjpeg", "+e1"),
    "JPEG 12-bit": ("dcmcjpeg", "+ee"),
    "JPEG-LS": ("dcmcjpls", "+el"),
    "RLE": ("dcmcrle",),
}
FORMS = [*DCMTK, "JPEG 2000"]


def stored_as(form, folder):
    (dataset,) = film_study(texture((96, 80)))
    expected = dataset.pixel_array.copy()
    if form == "JPEG 2000":
        dataset.compress(uid.JPEG2000Lossless, generate_instance_uid=False)
    (path,) = write([dataset], folder)
    if form in DCMTK:
        name, *options = DCMTK[form]
        subprocess.run([program(name), *options, path, path], check=True)
    if form == "JPEG 12-bit":  # lossy, so the values to expect are another decoder's
        subprocess.run([program("dcmdjpeg"), path, folder / "decoded"], check=True)
        expected = dcmread(folder / "decoded").pixel_array
    return path, expected


def pixels(path):
    sources = Sources([path])
    return sources.pixels(ImageKey(sources.latest.header.sop_uid, None))


@pytest.mark.parametrize("form", FORMS)
def test_every_syntax_gives_the_same_values(tmp_path, form):
    path, expected = stored_as(form, tmp_path)
    assert np.array_equal(pixels(path), expected)


@pytest.mark.parametrize("syntax", [uid.JPEG2000Lossless, uid.JPEGLSLossless])
def test_each_frame_of_a_compressed_enhanced_image_is_its_own(sources, syntax):
    images = mr_study([mr_slice(texture((96, 80), seed), 4.0 * seed) for seed in range(3)])
    image = enhanced(images)
    image.compress(syntax)
    opened = sources([image])
    for number, expected in enumerate(images, start=1):
        decoded = opened.pixels(ImageKey(image.SOPInstanceUID, number))
        assert np.array_equal(decoded, expected.pixel_array)


def test_compressed_file_without_its_preamble_is_decoded(tmp_path):
    path, expected = stored_as("JPEG 2000", tmp_path)
    path.write_bytes(path.read_bytes()[132:])
    assert np.array_equal(pixels(path), expected)


def test_many_films_are_not_all_kept_in_memory(sources, monkeypatch):
    monkeypatch.setattr("dicom_node.images.sources.KEPT_BYTES", 2 * texture().nbytes)
    films = [film_study(texture(seed=seed))[0] for seed in range(6)]
    opened = sources(films)
    keys = [ImageKey(film.SOPInstanceUID, None) for film in films]
    decoded = [weakref.ref(opened.pixels(key)) for key in keys]
    assert [n for n, pixels in enumerate(decoded) if pixels() is not None] == [0, 1, 5]
    assert np.array_equal(opened.pixels(keys[3]), films[3].pixel_array)


@pytest.mark.parametrize("form", [form for form in FORMS if form != "deflated"])
def test_file_cut_short_is_declined(tmp_path, form):
    path, _ = stored_as(form, tmp_path)
    path.write_bytes(path.read_bytes()[:-3000])
    with pytest.raises(Declined, match="cut short"):
        pixels(path)


@pytest.mark.parametrize("form", ["JPEG lossless", "JPEG 12-bit", "JPEG-LS", "RLE", "JPEG 2000"])
def test_stream_cut_short_in_a_whole_file_is_declined(tmp_path, form):
    path, _ = stored_as(form, tmp_path)
    dataset = dcmread(path)
    (frame,) = generate_frames(dataset.PixelData, number_of_frames=1)
    dataset.PixelData = encapsulate([frame[:-3000]])
    dataset.save_as(path)
    with pytest.raises(Declined, match="cut short"):
        pixels(path)


@pytest.mark.parametrize("form", ["JPEG lossless", "JPEG 12-bit", "JPEG-LS", "JPEG 2000"])
def test_stream_of_another_shape_is_declined_and_not_scrambled(tmp_path, form):
    path, _ = stored_as(form, tmp_path)
    dataset = dcmread(path)
    dataset.Rows, dataset.Columns = dataset.Columns, dataset.Rows
    dataset.save_as(path)
    with pytest.raises(Declined, match="another size"):
        pixels(path)


@pytest.mark.parametrize(
    ("attributes", "sign"),
    [
        ({"WindowCenter": 10, "WindowWidth": 2}, 1),
        ({"PhotometricInterpretation": "MONOCHROME1"}, -1),
        ({"PhotometricInterpretation": "MONOCHROME1", "PresentationLUTShape": "INVERSE"}, -1),
        ({"RescaleSlope": -1, "RescaleIntercept": 4095}, -1),
        ({"SOPClassUID": FOR_PROCESSING, "PixelIntensityRelationshipSign": 1}, -1),
        ({"SOPClassUID": FOR_PROCESSING, "PixelIntensityRelationshipSign": -1}, 1),
        ({"PixelIntensityRelationshipSign": 1}, 1),
    ],
)
def test_higher_is_brighter_after_one_inversion_at_most(tmp_path, attributes, sign):
    (path,) = write(film_study(texture(), **attributes), tmp_path)
    assert np.corrcoef(pixels(path).ravel(), texture().ravel())[0, 1] == pytest.approx(sign)


def test_lost_file_is_an_error_and_not_a_smaller_study(tmp_path):
    with pytest.raises(FileNotFoundError):
        Sources([tmp_path / "gone.dcm"])


def test_corrected_copy_of_an_earlier_file_gives_the_identity(tmp_path):
    first, second = (film_study(texture(), PatientName="PHANTOM^OLD")[0] for _ in range(2))
    files = write([first, second], tmp_path / "old")
    first.PatientName = "PHANTOM^NEW"
    assert Sources(files + write([first], tmp_path / "new")).first.PatientName == "PHANTOM^NEW"
