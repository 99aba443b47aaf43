import cv2
import nibabel
import numpy as np
import pytest

from dicom_node.images.mr import read_slices
from spine_models.findings import Contrast
from spine_models.kind import Reviewed
from spine_models.lumbar.canvas import Canvas, Oval
from spine_models.lumbar.data.dataset import Dataset
from spine_models.lumbar.data.split import split_patients
from spine_models.lumbar.evaluation.robustness import STORAGE
from spine_models.lumbar.indices import Indices
from spine_models.lumbar.kind import LUMBAR
from spine_models.training.jobs import TrainingError
from tests.support.studies import mr_slice, mr_study, phantom, write


def labels(disc=50, sac=150, other=250):
    canvas = Canvas((120, 110), 0.6875)
    mask = np.full(canvas.pixels.shape, other, np.uint8)
    for oval, label in ((Oval((4, -10), (25, 18)), disc), (Oval((4, 16), (8, 6)), sac)):
        canvas.pixels[:] = 0
        canvas.fill(oval, 1)
        mask[canvas.pixels > 0.5] = label
    return mask


DRAWN = pytest.approx((12, np.pi * 8 * 6, 36, np.pi * 25 * 18), rel=0.04)


def save(file, pixels):
    file.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(file), pixels)


def read(root):
    return Dataset.read(root, read_dicom=read_slices).all_axial


def test_the_public_set_is_read_as_it_is_published(tmp_path):
    save(tmp_path / "05_Final_Ground_Truth_Data/Label_Images/L1_0001_D3.png", labels())
    save(tmp_path / "05_Final_Ground_Truth_Data/Resized_Label_Images/L1_0001_D3.png", labels()[:9])
    for name in ("T1", "T2"):
        folder = tmp_path / f"04_Intermediary_Ground_Truth_Data/{name}_Output"
        save(folder / f"{name}_0001_D3.png", labels())
    cases = read(tmp_path)
    assert [(case.patient, case.contrast) for case in cases] == [("0001", "T1"), ("0001", "T2")]
    assert cases[0].indices == DRAWN


@pytest.mark.parametrize(
    ("image", "mask", "message"),
    [
        (None, labels(), r"L1_7_D3.png has no image"),
        (labels(), labels(other=33), r"L1_7_D3.png has the unknown label 33"),
        (labels(), labels()[:100], r"L1_7_D3.png is 120×100 pixels, but its image is 120×110"),
        (labels(), labels(sac=250), r"T2_7_D3 lacks a disc or a dural sac"),
        (labels(), None, "holds no lumbar labels"),
    ],
)
def test_a_fault_in_the_data_is_named(tmp_path, image, mask, message):
    for name, pixels in (("T2/T2_7_D3.png", image), ("labels/L1_7_D3.png", mask)):
        if pixels is not None:
            save(tmp_path / name, pixels)
    with pytest.raises(TrainingError, match=message):
        read(tmp_path)


def save_nifti(file, masks, slices, reverse=False):
    """As ITK writes a volume: columns first, in RAS."""
    plane = slices[0].plane
    origin, right, down = plane.to_patient([(0.5, 0.5), (1.5, 0.5), (0.5, 1.5)])
    onwards = np.subtract(slices[1].plane.origin_mm, origin)
    affine = np.vstack(
        [np.column_stack([right - origin, down - origin, onwards, origin]), (0, 0, 0, 1)]
    )
    volume = nibabel.Nifti1Image(np.transpose(masks).astype("u2"), np.diag([-1, -1, 1, 1]) @ affine)
    nibabel.save(nibabel.as_closest_canonical(volume) if reverse else volume, file)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("way", ["rescaled", "mirrored", "transposed"])
def test_a_nifti_mask_is_laid_on_its_dicom_slice_however_either_is_stored(tmp_path, way, reverse):
    mask = labels(1, 2, 0)
    slices = [STORAGE[way](mr_slice(mask * 100 * (z == 4), z)) for z in (0, 4, 8)]
    write(mr_study(slices), tmp_path / "test-1/series")
    stored = [
        (image.pixels - image.pixels.min()) / max(np.ptp(image.pixels), 1) * 2 for image in slices
    ]
    save_nifti(tmp_path / "test-1/mask.nii.gz", np.round(stored), slices, reverse)
    (case,) = read(tmp_path)
    assert case.patient == "test-1"
    assert np.array_equal(case.mask, mask)
    assert np.array_equal(case.pixels > case.pixels.min(), mask > 0)


@pytest.mark.parametrize(
    ("mask", "heights", "message"),
    [
        (labels(1, 2, 0), (50, 54), "does not lie on its folder's slices"),
        (labels(1, 2, 0), (0, 17), "one mask for each slab"),
        (labels(1, 2, 0)[:100], (0, 4), "is 120×100 pixels, but its image is 120×110"),
        (labels(1, 3, 0), (0, 4), "unknown label 3"),
    ],
)
def test_a_nifti_mask_of_another_series_is_refused(tmp_path, mask, heights, message):
    write(mr_study([mr_slice(labels(), z) for z in (0, 4)]), tmp_path / "test-1")
    save_nifti(tmp_path / "test-1/mask.nii", [mask, 0 * mask], [mr_slice(mask, z) for z in heights])
    with pytest.raises(TrainingError, match=message):
        read(tmp_path)


HEADER = "patient,image,spacing,dural_sac_diameter,dural_sac_area,disc_diameter,disc_area\n"


def table(folder, text):
    save(folder / "images/a.png", labels())
    (folder / "indices.csv").write_text(text, encoding="utf-8", newline="")
    return read(folder)


@pytest.mark.parametrize(
    "text",
    [
        HEADER + ",,mm,mm,mm²,mm,(mm2)\n0007,images/a.png,0.6875,12.5,150,36,1413.5\n",
        "\ufeffSpine study;;\r\n\r\nPatient;Image;Spacing (mm);DSMD;DSCA (mm²);IDMD;IDCA;\r\n"
        "7;images\\a.png;0,6875;12,5;150;36;1.413,5;\r\n;;;;;;;\r\n",
        HEADER.replace(",", "\t") + '7\t images/a.png \t.6875\t12.5 mm\t1.5E+2\t36\t"1,413.50"',
    ],
)
def test_a_table_reads_the_same_as_a_spreadsheet_saves_it(tmp_path, text):
    (case,) = table(tmp_path, text)
    assert (case.patient, case.spacing_mm) == ("0007", (0.6875, 0.6875))
    assert case.indices == Indices(12.5, 150, 36, 1413.5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "7,images/b.png,0.7,12,150,36,1400", r"line 2: the image .*b.png is missing"),
        (HEADER + "7,images/a.png,0.7,12,1.5,36,1400", r"line 2: dural_sac_area must be .* mm²"),
        (HEADER + "7,images/a.png,0.7,12,150,36", "line 2: disc_area must be"),
        (HEADER + "7,images/a.png,0.7,12,5,150,36,1400", "line 2: there are more cells"),
        (HEADER + "7,images/a.png,0.7,12,150,36,1400\n" * 2, "line 3: the image is on line 2"),
        (HEADER.replace("disc_area", "area"), "needs one column named disc_area"),
    ],
)
def test_a_fault_in_a_table_is_named_with_its_line(tmp_path, text, message):
    with pytest.raises(TrainingError, match=message):
        table(tmp_path, text)


def test_a_patient_is_the_same_in_a_table_and_in_a_file_name(tmp_path):
    for file in ("labels/L1_7_D4.png", "T1/T1_7_D4.png"):
        save(tmp_path / file, labels())
    cases = table(tmp_path, HEADER + "007,images/a.png,0.7,12,150,36,1400")
    assert [case.patient for case in cases] == ["0007", "0007"]


def test_a_table_may_name_dicom_files_which_bring_their_own_geometry(tmp_path):
    write(mr_study([STORAGE["transposed"](mr_slice(labels(), spacing_mm=(0.5, 0.7)))]), tmp_path)
    (file,) = tmp_path.rglob("*.dcm")
    row = f"t1,7,{file.relative_to(tmp_path)},,12,150,36,1400"
    (case,) = table(tmp_path, f"contrast,{HEADER}{row}")
    assert case.contrast is Contrast.T1
    assert case.spacing_mm == pytest.approx((0.5, 0.7))
    assert np.array_equal(case.pixels == case.pixels.min(), labels() == 50)


def test_reviewed_outlines_come_back_from_the_export_with_their_sizes(tmp_path):
    drawn = phantom("lumbar")
    LUMBAR.save_reviewed([Reviewed("p1", "s1", drawn.study, drawn.truth)], tmp_path)
    cases = read(tmp_path)
    assert {(case.patient, case.contrast) for case in cases} == {("p1", Contrast.T2)}
    areas = [m.value for m in drawn.truth.measurements if m.name in ("dural_sac_area", "disc_area")]
    assert [area for case in cases for area in case.indices[1::2]] == pytest.approx(areas, rel=0.04)
    assert all(case.pixels[case.mask == 2].mean() > 0.7 * case.pixels.max() for case in cases)


def test_the_t2_patients_are_never_trained_on():
    for fold in (None, *range(5)):
        assert set(split_patients(["0570", "0572", "0575"], "axial", fold).values()) == {"test"}


def test_each_patient_outside_the_test_split_is_validated_on_in_exactly_one_fold():
    patients = [f"test-{n}" for n in range(60)]
    folds = [split_patients(patients, "axial", fold) for fold in range(5)]
    for patient in patients:
        splits = sorted(fold[patient] for fold in folds)
        assert splits in (["test"] * 5, ["train"] * 4 + ["validation"])


@pytest.mark.parametrize("site", "abcdef")
def test_a_growing_site_always_has_a_test_patient_that_was_never_trained_on(site):
    trained = set()
    for count in range(1, 25):
        splits = split_patients([f"{site}{n}" for n in range(count)], "axial")
        tested = {patient for patient, split in splits.items() if split == "test"}
        assert tested and not tested & trained
        trained |= {patient for patient, split in splits.items() if split == "train"}
