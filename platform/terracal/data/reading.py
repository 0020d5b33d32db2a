"""The one way in, for every command."""

from pathlib import Path

import numpy as np
import pandas as pd

from terracal.data.assembly import arrow_column, assemble
from terracal.data.options import ReadOptions
from terracal.data.table import Origin, Table


def read_table(
    path: str | Path,
    *,
    id_column: str | None = None,
    labels: str | Path | None = None,
    options: ReadOptions | None = None,
) -> Table:
    """Read a CSV file."""
    frame = pd.read_csv(path, dtype=str, keep_default_na=False)
    return _from_frame(frame, Path(path).name, 2, id_column, options or ReadOptions())


def table_from_frame(
    frame: pd.DataFrame, *, id_column: str | None = None, options: ReadOptions | None = None
) -> Table:
    """Interpret a frame as `read_table` interprets a file."""
    return _from_frame(frame, "the input", 1, id_column, options or ReadOptions())


def _from_frame(
    frame: pd.DataFrame, source: str, first: int, id_column: str | None, options: ReadOptions
) -> Table:
    origin = Origin(source, "row", np.arange(len(frame)) + first)
    columns = [arrow_column(column) for _, column in frame.items()]
    table = assemble([str(name) for name in frame.columns], columns, origin, id_column, options)
    table.axis, table.signal = options.axis or table.axis, options.signal or table.signal
    return table
