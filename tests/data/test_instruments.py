import random
import re
import shutil
import struct
import tracemalloc

import numpy as np
import pytest

from terracal.data import ReadOptions, read_table
from terracal.errors import InputError

WAVELENGTHS = np.arange(350, 370)


def asd_file(reflectance, *, first=350, taken=True):
    header = bytearray(b"as7".ljust(484, b"\0"))
    struct.pack_into("<ffB", header, 191, first, 1, 2)
    struct.pack_into("<H", header, 204, len(reflectance))
    struct.pack_into("<ff", header, 444, 355, 362)
    white = np.full(len(reflectance), 16384.0)
    reference = struct.pack("<h16xH4s", -taken, 4, b"note") + white.tobytes()
    return bytes(header) + (reflectance * white).tobytes() + reference


@pytest.fixture
def instruments(shared_data):
    return shared_data / "instruments"


@pytest.fixture
def scans(tmp_path):
    """Two scans each of S1 and S2."""
    (folder := tmp_path / "scans").mkdir()
    for name, level in {"S1_0": 0.25, "S1_1": 0.75, "S2_0": 0.125, "S2_1": 0.125}.items():
        (folder / f"{name}.asd").write_bytes(asd_file(np.full(20, level)))
    return folder


@pytest.mark.parametrize(
    ("name", "at_850"),
    [
        # Target over reference, read from the bytes at each offset.
        ("101453MD01.asd", 16297.736003660237 / 39709.261436962384),
        ("44231B009-1-FW300000.asd", 11349.065899771567 / 31992.18153100831),
        ("PM01_TIAM_B_LC_REFL00005.asd", 12638.619188615286 / 31762.024602619233),
        ("soil.asd", 12537.380169945514 / 27589.80945952141),
        ("v6sample00000.asd", 22411.0550957648 / 25745.857175142177),
        ("v7sample00003.asd", 21921.77837410146 / 24762.768858130312),
        ("v8sample00001.asd", 23286.869193711118 / 26386.132794861962),
        ("3L9257.000", 0.17504434),
    ],
)
def test_asd_gives_reflectance(instruments, name, at_850):
    table = read_table(instruments / "asd" / name)
    assert (table.signal, table.axis, table.wavelengths[500]) == ("reflectance", "nm", 850)
    assert table.spectra[0, 500] == pytest.approx(at_850, rel=1e-7)


@pytest.mark.parametrize(
    ("name", "cause", "raw"),
    [
        ("asd/v7sample00000.asd", "radiance without a white reference", 22428.04),
        ("sed/1566060_15025_not_working.sed", "no reflectance column", None),
    ],
)
def test_counts_are_never_taken_for_reflectance(instruments, name, cause, raw):
    with pytest.raises(InputError, match=cause):
        read_table(instruments / name)
    table = read_table(instruments / name, options=ReadOptions(signal="other"))
    assert table.spectra[0, 500 if raw else 0] == pytest.approx(raw or 1.922703)


def test_text_formats_equal_their_last_column(instruments):
    paths = [*instruments.glob("s*/*"), *instruments.glob("viewspec_txt/Example*")]
    paths = [path for path in paths if "not_working" not in path.name]
    assert len(paths) == 10
    for path in paths:
        text = path.read_text("latin-1")
        rows = np.loadtxt(re.findall(r"(?m)^ ?\d{3,4}(?:\.\d)?\s+[-\d].*", text))
        scale = 100 if path.suffix == ".sig" or "Reflect. %" in text else 1
        table = read_table(path)
        assert len(table.wavelengths) >= len(rows) - 30
        assert np.all(np.diff(table.wavelengths) > 0)
        read = set(zip(table.wavelengths, table.spectra[0], strict=True))
        assert read <= set(zip(rows[:, 0], rows[:, -1] / scale, strict=True)), path.name


def test_viewspec_export_of_many_scans(instruments):
    path = instruments / "viewspec_txt/provaascii.txt"
    np.testing.assert_array_equal(read_table(path).spectra, np.loadtxt(path, skiprows=1)[:, 1:].T)


def test_jcamp_agrees_with_its_header(instruments):
    paths = list(instruments.glob("jcamp/*"))
    assert len(paths) == 5
    for path in paths:
        header = dict(re.findall(r"##(\w+)= *([-.\dE]+)\s", path.read_text("latin-1")))
        table = read_table(path)
        first = np.abs(table.wavelengths - float(header["FIRSTX"])).argmin()
        assert table.spectra[0, first] == pytest.approx(float(header["FIRSTY"]), rel=2e-3)
        assert table.spectra.max() == pytest.approx(float(header["MAXY"]), rel=2e-3)


def test_opus_agrees_with_the_extremes_that_it_stores(instruments):
    paths = list(instruments.glob("opus/*"))
    assert len(paths) == 5
    for path in paths:
        stored = re.findall(rb"MXY\0\x01\0\x04\0(.{8})", path.read_bytes(), re.DOTALL)
        table = read_table(path)
        assert (table.signal, table.axis) == ("absorbance", "cm-1")
        assert np.isclose(np.frombuffer(b"".join(stored)), table.spectra.max(), rtol=1e-6).any()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "name",
    [
        *("asd/soil.asd", "asd/3L9257.000", "svc_sig/BNL13001_000.sig", "sed/example.sed"),
        *("opus/BF_lo_01_soil_cal.1", "jcamp/SPECFILE.DX"),
    ],
)
def test_damaged_files_end_in_clear_errors(instruments, tmp_path, name):
    whole, chance = (instruments / name).read_bytes(), random.Random(0)
    path = tmp_path / name.split("/")[1]
    absurd = [b"\xff\xff\xff\x7f", b"\xff\xff\xff\xff", b"\0\0\0\0", b"\xfc\xff", b"9" * 12, b"nan"]
    counts = [re.sub(rb"(NPOINTS=|Channels: )\d+", rb"\g<1>" + b"9" * n, whole) for n in (9, 5000)]
    cuts = [whole[: chance.randrange(min(len(whole), 2**n))] for n in range(2, 17)]
    overwritten = []
    for start in [186, 191, 195, 199, 204, 444, 12, 16, *chance.sample(range(900), 12)]:
        junk = chance.choice(absurd)
        overwritten.append(whole[:start] + junk + whole[start + len(junk) :])
    read_table(instruments / name)
    refused = 0
    tracemalloc.start()
    try:
        for data in counts + cuts + overwritten:
            path.write_bytes(data)
            try:
                read_table(path)
            except InputError as error:
                assert path.name in str(error)
                refused += 1
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()
    assert refused >= len(cuts) - 1


def test_a_folder_with_other_files_and_another_grid(scans):
    (scans / "tidy.csv").write_text("id,350,351\nS1,1,2\n")
    (scans / "S3_0.asd").write_bytes(asd_file(WAVELENGTHS / 1000, first=350.5))
    table = read_table(scans)
    assert table.ids.tolist() == ["S1_0", "S1_1", "S2_0", "S2_1", "S3_0"]
    np.testing.assert_allclose(table.spectra[4], (WAVELENGTHS[1:] - 0.5) / 1000)
    assert table.notes[-1] == "Files that were not read (1): tidy.csv."
    assert table.place(1) == "scans, file S1_1.asd (id S1_1)"


def test_equal_names_in_subfolders_stay_apart(scans):
    shutil.copytree(scans, scans.with_name("wet"))
    assert {"scans/S1_0", "wet/S1_0"} < set(read_table(scans.parent).ids)


def test_a_bad_file_stops_a_folder_unless_skipped(scans):
    (scans / "dark.asd").write_bytes(asd_file(np.ones(20), taken=False))
    with pytest.raises(InputError, match=r"1 of 5 files cannot be read:\ndark\.asd"):
        read_table(scans)
    assert len(read_table(scans, options=ReadOptions(skip_unreadable=True))) == 4
    (scans / "dark.asd").write_bytes(asd_file(np.ones(10)))
    with pytest.raises(InputError, match=r"dark\.asd covers 350 to 359"):
        read_table(scans)


def test_a_folder_of_text_spectra(tmp_path):
    for name, level in (("a", "0,25"), ("b", "0,5")):
        rows = "".join(f"{wavelength};{level}\n" for wavelength in WAVELENGTHS)
        (tmp_path / f"{name}.txt").write_text(f"Wavelength (nm);Reflectance\n{rows}")
    table = read_table(tmp_path)
    assert (table.ids.tolist(), table.spectra[:, 0].tolist()) == (["a", "b"], [0.25, 0.5])


def test_splices_steps_and_averages(scans):
    (scans / "S2_1.asd").write_bytes(asd_file(0.125 + 0.5 * (WAVELENGTHS > 362)))
    options = ReadOptions(splice=True, step=5, id_pattern="(.*)_", average=True)
    table = read_table(scans, options=options)
    assert (table.ids.tolist(), table.wavelengths.tolist()) == (["S1", "S2"], [350, 355, 360, 365])
    assert table.spectra.tolist() == [[0.5] * 4, [0.125] * 4]
    with pytest.raises(InputError, match="set to absorbance, but scans says reflectance"):
        read_table(scans, options=ReadOptions(signal="absorbance"))
