import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from terracal.data import read_table, write_table
from terracal.errors import InputError

TEXT = ["=1+1", "'=x", "-2.5", "@镉", 'a,"b"\nc', "007", "4.5", "-x"]


@pytest.mark.parametrize("suffix", ["csv", "tsv", "csv.gz", "xlsx", "parquet"])
def test_round_trip(tmp_path, suffix):
    spectra = np.random.default_rng(0).normal(size=(len(TEXT), 2))
    spectra[1, 1] = np.nan
    frame = pd.DataFrame({"id": TEXT, "=name": TEXT, 400: spectra[:, 0], 410: spectra[:, 1]})
    write_table(frame, path := tmp_path / f"out.{suffix}")
    table = read_table(path)
    assert table.ids.tolist() == table.columns["=name"].tolist() == TEXT
    np.testing.assert_array_equal(table.spectra, spectra)


@given(st.lists(st.text("'=+-@\t\n\";,a1.镉", max_size=5), min_size=1, max_size=5))
def test_any_text_survives_csv(tmp_path_factory, cells):
    path = tmp_path_factory.mktemp("text") / "out.csv"
    write_table(pd.DataFrame({"id": range(len(cells)), "note": cells, "Cd": 0.5}), path)
    assert read_table(path).columns["note"].tolist() == cells


def test_spreadsheets_run_no_formula(tmp_path):
    frame = pd.DataFrame({"=a": ["=1+1", "-3"], "b": [-1.5, 2]})
    write_table(frame, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes() == b"'=a,b\n'=1+1,-1.5\n-3,2\n"
    write_table(frame, tmp_path / "out.xlsx")
    cell = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")


def test_chinese_gets_the_mark_that_excel_needs(tmp_path):
    write_table(pd.DataFrame({"site": ["北京"]}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes() == "site\n北京\n".encode("utf-8-sig")


def test_a_failed_write_leaves_the_earlier_file(tmp_path):
    (path := tmp_path / "out.xlsx").write_text("earlier")
    with pytest.raises(InputError, match="row 3 has a cell of over"):
        write_table(pd.DataFrame({"note": ["a", "x" * 40_000]}), path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("earlier", [path])
