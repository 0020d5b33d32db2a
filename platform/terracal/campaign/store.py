"""The result store: one immutable file for each task and target, written only by the driver.

A file is an Arrow table with a row a split. It appears whole or not at all, so campaigns can
share a store, and a killed one loses only its running tasks.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from terracal.errors import InputError
from terracal.files import replacing

FORMAT = 1
_PREDICTIONS = ("inner", "fitted", "test")


def encode(rows: list[dict[str, Any]]) -> bytes:
    """Rows of numbers, arrays, bytes and mappings as the content of one file."""
    columns: dict[str, Any] = {}
    for name, first in rows[0].items():
        values = [row[name] for row in rows]
        if isinstance(first, dict):
            columns[name] = pa.array(
                [json.dumps(value, default=str) for value in values], pa.json_()
            )
        else:
            columns[name] = (
                [np.ravel(v) for v in values] if isinstance(first, np.ndarray) else values
            )
    table = pa.table(columns, metadata={"format": str(FORMAT)})
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


@dataclass(frozen=True)
class Store:
    folder: Path

    def path(self, key: str) -> Path:
        return self.folder / key[:2] / f"{key}.arrow"

    def __contains__(self, key: str) -> bool:
        """A file that a power cut left incomplete counts as missing, and is computed again."""
        try:
            self._table(key)
        except (FileNotFoundError, pa.ArrowInvalid):
            return False
        return True

    def write(self, key: str, content: bytes) -> None:
        with replacing(self.path(key)) as draft:
            draft.write_bytes(content)

    def _table(self, key: str) -> pa.Table:
        table = pa.ipc.open_file(pa.memory_map(str(self.path(key)))).read_all()
        if int(table.schema.metadata[b"format"]) > FORMAT:
            raise InputError(
                f"{self.path(key)} was written by a newer terracal. Upgrade to read it."
            )
        return table

    def numbers(self, keys: Iterable[str]) -> pd.DataFrame:
        """The columns of plain numbers, a row a split."""
        parts = []
        for table in map(self._table, keys):
            names = [field.name for field in table.schema if pa.types.is_primitive(field.type)]
            parts.append(table.select(names).to_pandas())
        return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()

    def rows(self, key: str, classes: int = 0) -> Iterator[dict[str, Any]]:
        """Each row's other columns, as they were given to `encode`, with its `split`."""
        table = self._table(key)
        columns: dict[str, list] = {}
        for field, column in zip(table.schema, table.columns, strict=True):
            if isinstance(field.type, pa.JsonType):
                columns[field.name] = [json.loads(text) for text in column.to_pylist()]
            elif pa.types.is_list(field.type):
                shape = (-1, classes) if classes and field.name in _PREDICTIONS else (-1,)
                columns[field.name] = [v.astype(float).reshape(shape) for v in column.to_numpy()]
            elif field.name == "split" or not pa.types.is_primitive(field.type):
                columns[field.name] = column.to_pylist()
        for values in zip(*columns.values(), strict=True):
            yield dict(zip(columns, values, strict=True))
