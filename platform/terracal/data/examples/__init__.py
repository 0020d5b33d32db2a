"""Example data that ships with the package; README.md beside it has the credit and licence."""

from pathlib import Path

SOIL_SPECTRA = Path(__file__).with_name("ssp460.csv.gz")
SIMULATED_SOILS = Path(__file__).with_name("simulated_soils.csv")
