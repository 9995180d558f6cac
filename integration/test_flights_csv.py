"""The nycflights13 CSV files, as they are published, against DuckDB's reading of them.

The data is CC0: from the US Bureau of Transportation Statistics and others, gathered by Hadley Wickham and packaged
for Python by Michael Chow.
"""

import zipfile
from importlib.metadata import distribution

import pytest

KEYS = {
    "airlines": "carrier",
    "airports": "faa",
    "flights": "year,month,day,carrier,flight,origin",
    "planes": "tailnum",
    "weather": "origin,time_hour",
}


def published(name, scratch):
    folder = distribution("nycflights13").locate_file("nycflights13/data")
    if name != "flights":
        return folder / f"{name}.csv"
    with zipfile.ZipFile(folder / "flights.csv.zip") as archive:
        return archive.extract("flights.csv", scratch)


@pytest.mark.parametrize("name", KEYS)
def test_csv_equals_duckdb(table, duck, tmp_path, name):
    path = published(name, tmp_path)
    expected = duck.read_csv(str(path), na_values="NA", sample_size=-1)
    report = table.report("load", path, "--key", KEYS[name], "--null", "NA")
    assert report["inserted"] == len(expected) > 0

    found = duck.from_arrow(table.scan())
    assert found.columns == expected.columns
    columns = []
    for column, ours, theirs in zip(found.columns, found.types, expected.types, strict=True):
        # DuckDB rounds every fraction to a double. We keep a decimal where that would lose digits.
        assert ours == theirs or (ours.id, theirs.id) == ("decimal", "double"), column
        columns.append(f'"{column}"::VARCHAR::{theirs}')
    found = found.select(", ".join(columns))
    assert found.except_(expected).limit(5).to_arrow_table().to_pylist() == []
    assert len(found) == len(expected)
