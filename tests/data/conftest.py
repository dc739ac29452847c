import io
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from jeva.data.tables.questions import TableSchema
from jeva.data.user_data import UserData, load_user_data


class Files:
    """Writes files in each format, and reads them back as a user would."""

    def __init__(self, folder):
        self.folder = folder

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    def load(self, content, name="rows.csv", questions=None, need_gold=True, **flags):
        settings = UserData(file=self.write(name, content), **flags)
        return load_user_data(settings, TableSchema(questions), need_gold=need_gold)

    def pairs(self, *arguments, **flags):
        """Each row's state and then its right labels."""
        records = self.load(*arguments, **flags).records
        return [(r.state, *(label for gold in r.gold.values() for label in gold.labels)) for r in records]

    @staticmethod
    def jsonl(*rows):
        return "".join(json.dumps(row) + "\n" for row in rows)

    @staticmethod
    def xlsx(formats=None, **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
            for cell, number_format in (formats or {}).items():
                sheet[cell].number_format = number_format
        book.save(buffer := io.BytesIO())
        return buffer.getvalue()

    @staticmethod
    def parquet(rows, features=None):
        metadata = {"huggingface": json.dumps({"info": {"features": features}})} if features else None
        pq.write_table(pa.Table.from_pylist(rows, metadata=metadata), buffer := io.BytesIO())
        return buffer.getvalue()


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path)
