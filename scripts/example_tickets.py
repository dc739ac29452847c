"""Write the synthetic files that docs/own-data.md walks through."""

import argparse
import csv
import json
from pathlib import Path

from openpyxl import Workbook

from jeva.data.synthetic.support import support_records


def table(split: str, count: int) -> list[tuple[str, str]]:
    records = support_records(split, count)
    return [
        ("Request", "Team"),
        *((str(row.state), next(iter(row.gold["team"].labels), "other")) for row in records),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    if folder.exists():
        parser.error(f"{folder} exists. Name a new folder.")
    folder.mkdir(parents=True)

    workbook = Workbook()
    for row in table("train", 1000):
        workbook.active.append(row)
    workbook.save(folder / "tickets.xlsx")
    with (folder / "later.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(table("test", 600))
    teams = support_records("train", 1)[0].questions["team"].options
    (folder / "teams.json").write_text(json.dumps(teams, indent=2), encoding="utf-8")
