"""Writes simulated.csv: 172 invented estuary samples with the chlorophyll paper's seven predictors.

Chlorophyll-a depends on temperature most, then on CDOM at 355 nm and on phosphorus.
"""

from pathlib import Path

import numpy as np
import pandas as pd

ROWS = 172


def simulate() -> pd.DataFrame:
    random = np.random.default_rng(0)
    river = random.beta(1.5, 3, ROWS)  # the share of fresh water
    temperature = random.uniform(8, 28, ROWS)
    cdom = (0.2 + 1.6 * river) * random.lognormal(0, 0.25, ROWS)
    phosphorus = (0.01 + 0.05 * river) * random.lognormal(0, 0.4, ROWS)
    growth = np.exp(-(((temperature - 23) / 7) ** 2))
    chlorophyll = 0.2 + 6 * growth * cdom**0.7 * phosphorus / (0.01 + phosphorus)
    columns = {
        "temperature": temperature,
        "salinity": 34 - 22 * river + random.normal(0, 1.5, ROWS),
        "do": 11 - 0.15 * temperature + random.normal(0, 0.9, ROWS),
        "tn": (0.2 + 1.5 * river) * random.lognormal(0, 0.3, ROWS),
        "tp": phosphorus,
        "a_cdom_355": cdom,
        "a_cdom_455": 0.2 * cdom * random.lognormal(0, 0.3, ROWS),
        "chla": chlorophyll * random.lognormal(0, 0.2, ROWS),
    }
    ids = pd.Index([f"simulated-{row:03}" for row in range(1, ROWS + 1)], name="id")
    return pd.DataFrame(columns, ids).round(4)


if __name__ == "__main__":
    simulate().to_csv(Path(__file__).with_name("simulated.csv"))
