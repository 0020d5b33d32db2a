import numpy as np
import pytest

from terracal.data import ReadOptions, read_table
from terracal.errors import InputError

SPECTRA = "id,400,410\n007,1,2\nS2.asd,3,4\nS3,5,6\n007,7,8\n"


@pytest.fixture
def join(tmp_path):
    def join(sheet, spectra=SPECTRA, id_column=None, **options):
        (tmp_path / "spectra.csv").write_text(spectra)
        (tmp_path / "lab.csv").write_text(sheet, "gbk")
        path, labels = tmp_path / "spectra.csv", tmp_path / "lab.csv"
        return read_table(path, id_column=id_column, labels=labels, options=ReadOptions(**options))

    return join


def test_rows_match_by_id_and_the_rest_are_listed(join):
    table = join("序号;土样;镉\n1;S9;9\n2;s2;<0,5\n3;7;1,5\n")
    np.testing.assert_array_equal(table.numbers("镉"), [1.5, 0.25, np.nan, 1.5])
    assert table.unmatched == {"samples": ["S3"], "labels": ["S9"]}
    assert table.place(0, "镉") == "lab.csv, row 4 (id 007), column 镉"
    assert table.place(2, "镉") == "spectra.csv, row 4 (id S3), column 镉"


def test_the_id_column_may_be_the_sheets(join):
    assert join("Cd,tube\n4,S3\n", id_column="tube").numbers("Cd")[2] == 4


def test_ids_that_differ_only_in_zeros_are_not_guessed(join):
    table = join("id,Cd\n7,1\n8,2\n", "id,400,410\n07,1,2\n007,1,2\n8,1,2\n")
    assert table.unmatched == {"samples": ["07", "007"], "labels": ["7"]}


def test_a_column_in_both_inputs_must_be_chosen(join):
    table = join("id,Cd,pH\na,1,7\n", "id,Cd,pH,400,410\na,2,7,1,2\n")
    assert (table.numbers("pH"), table.numbers("Cd (labels)")) == (7, 1)
    with pytest.raises(InputError, match="could mean"):
        table.numbers("Cd")


@pytest.mark.parametrize(
    ("sheet", "spectra", "message"),
    [
        ("id,Cd\nS3,1\nS3,2\n", SPECTRA, "rows 2 and 3 both have the id S3.*column Cd"),
        ("id,Cd\nX,7\n", SPECTRA, "No id of spectra.csv"),
        ("id,Cd\n1,1\n", "400,410\n1,2\n", "never matched .* by position"),
    ],
)
def test_refusals(join, sheet, spectra, message):
    with pytest.raises(InputError, match=message):
        join(sheet, spectra)


def test_averaging_leaves_out_incomplete_scans(join):
    spectra = "id,moisture,400,410\na,1,x,9\na,2,1,2\na,6,3,4\nb,5,x,1\n"
    table = join("id,Cd\na,1\n", spectra, average=True)
    assert (table.spectra[0].tolist(), table.numbers("moisture").tolist()) == ([2, 3], [3, 5])
    assert list(table.unusable_spectra()) == [1]
