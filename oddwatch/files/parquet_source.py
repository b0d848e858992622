"""Parquet files, through DuckDB. Structs become dotted names, and times ISO text."""

import glob
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import duckdb

from detectors.features.records import check_field_count
from oddwatch.files.source import BLOCK_ROWS, Block, File

_AS_THEY_ARE = re.compile(
    r"(U?(TINY|SMALL|BIG)INT|U?INTEGER|FLOAT|DOUBLE|BOOLEAN|VARCHAR)(\[\d*\])?"
)
_CONFIG: dict[str, Any] = {
    "threads": 1,
    "autoinstall_known_extensions": False,
    "enable_external_file_cache": False,  # It would keep the whole file in memory.
    "temp_directory": "",
}


class ParquetSource:
    typed = True

    def __init__(self, file: File) -> None:
        self._file = file
        # DuckDB takes a path for a pattern, and a folder named "a=b" for a column.
        pattern = glob.escape(str(file.path.resolve())).replace("'", "''")
        self._table = f"read_parquet('{pattern}', hive_partitioning = false)"
        with self._connection() as connection:
            relation = connection.sql(f"FROM {self._table}")
            columns = zip(relation.columns, relation.types, strict=True)
            self._expressions = dict(
                leaf for name, kind in columns for leaf in _leaves(name, _quoted(name), kind)
            )
        self.names = list(self._expressions)
        check_field_count(self.names)

    def blocks(self, names: Sequence[str]) -> Iterator[Block]:
        selected = ", ".join(self._expressions[name] for name in names)
        with self._connection() as connection:
            connection.execute(f"SELECT {selected} FROM {self._table}")
            while rows := connection.fetchmany(BLOCK_ROWS // 2):
                yield dict(zip(names, zip(*rows, strict=True), strict=True))

    def count_rows(self) -> int:
        with self._connection() as connection:
            return connection.sql(f"SELECT count(*) FROM {self._table}").fetchall()[0][0]

    @contextmanager
    def _connection(self) -> Iterator[duckdb.DuckDBPyConnection]:
        try:
            with duckdb.connect(config=_CONFIG) as connection:
                connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
                yield connection
        except (duckdb.Error, UnicodeDecodeError) as error:
            cause = str(error).partition("\n")[0]
            raise self._file.error(f"is a damaged Parquet file ({cause}). Copy it again.") from None


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _leaves(name: str, expression: str, kind: Any) -> Iterator[tuple[str, str]]:
    """Each field's dotted name, with SQL that gives it as a value that JSON could hold."""
    if kind.id == "struct":
        for child, child_kind in kind.children:
            yield from _leaves(f"{name}.{child}", f"({expression}).{_quoted(child)}", child_kind)
    elif _AS_THEY_ARE.fullmatch(str(kind)):
        yield name, expression
    elif kind.id == "decimal" and not str(kind).endswith(",0)"):
        yield name, f"{expression}::DOUBLE"
    elif kind.id == "map":
        yield name, f"CASE WHEN {expression} IS NOT NULL THEN MAP {{}} END"
    elif kind.id in ("list", "array"):
        yield name, f"to_json({expression})"
    else:
        yield name, f"{expression}::VARCHAR"
