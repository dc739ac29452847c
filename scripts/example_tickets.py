"""Write the synthetic files that docs/own-data.md walks through."""

import argparse
import csv
import json
from pathlib import Path

import pandas
from openpyxl import Workbook

from jeva.data.synthetic.support import support_records


def table(split: str, count: int) -> list[tuple[str, str]]:
    records = support_records(split, count)
    return [
        ("Request", "Team"),
        *((str(row.state), next(iter(row.gold["team"].labels), "other")) for row in records),
    ]


def sheet(split: str, count: int) -> list[dict[str, str]]:
    return [
        {
            "text": str(row.state),
            "team": next(iter(row.gold["team"].labels), "other"),
            "priority": ("low", "medium", "high")[int(row.gold["urgency"].labels[0])],
            "angry": "yes" if row.gold["angry"].labels == ("true",) else "no",
        }
        for row in support_records(split, count)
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
    for name, rows in {"sheet.csv": sheet("train", 1000), "later-sheet.csv": sheet("test", 600)}.items():
        pandas.DataFrame(rows).to_csv(folder / name, index=False)
    (folder / "log.txt").write_text(
        "".join(f"{row.state}\n" for row in support_records("train", 1000)), encoding="utf-8"
    )
    teams = support_records("train", 1)[0].questions["team"].options
    (folder / "teams.json").write_text(json.dumps(teams, indent=2), encoding="utf-8")
