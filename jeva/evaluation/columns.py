"""The columns of a user's file that `--by` names."""

from collections.abc import Sequence

from jeva.data.formats.files import ReadLog
from jeva.data.formats.grid import cell_text, column_key, table_from_objects
from jeva.data.tables.paths import with_paths
from jeva.data.user_data import LoadedData
from jeva.errors import JevaError, suggestion
from jeva.evaluation.scoring.slices import Columns

MOST_VALUES = 200
BLANK = "(blank)"


def read_columns(data: LoadedData, names: Sequence[str], file: str) -> Columns:
    """Of a table, or else the keys of records and traces. A name may be a path into one."""
    if not names:
        return {}
    table = data.table or table_from_objects(data.objects, ReadLog(file), may_be_columns=False)
    if not table.columns:
        raise JevaError(f"--by: {file} has no columns.")
    table = with_paths(table, names)
    keys, cells = list(map(column_key, table.columns)), dict(table.rows)
    columns = {}
    for name in names:
        if column_key(name) not in keys:
            raise JevaError(f"{file}: --by: no column is {name!r}. {suggestion(name, table.columns)}")
        position = table.columns.index(name) if name in table.columns else keys.index(column_key(name))
        values = [cell_text(cells[number][position]) or BLANK for number in data.row_numbers]
        if (count := len(set(values))) > MOST_VALUES:
            raise JevaError(
                f"{file}: --by: {name!r} has {count:,} different values, and at most {MOST_VALUES} can be "
                "graded apart. Name a column whose values repeat."
            )
        columns[name] = dict(zip(data.places, values, strict=True))
    return columns
