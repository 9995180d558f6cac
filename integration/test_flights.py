"""A year of real flights, then a batch of changes, against DuckDB's answer.

The data is nycflights13 (CC0): the flights that left New York in 2013, from the US Bureau of Transportation
Statistics, gathered by Hadley Wickham and packaged for Python by Michael Chow.
"""

import zipfile
from importlib.metadata import distribution

import pyarrow as pa
import pyarrow.csv
import pytest
from hudi import HudiTable

KEY = "year,month,day,carrier,flight,origin"

# Each flight starts at revision 10. The slices overlap, so some keys change several times in the one batch.
CHANGES = """
    SELECT * REPLACE (arr_delay + 7 AS arr_delay, 11 AS revision), 'fix' AS kind FROM flights WHERE flight % 10 = 1
    UNION ALL SELECT * REPLACE (NULL AS tailnum), 'tie' FROM flights WHERE flight % 100 = 2
    UNION ALL SELECT * REPLACE (flight + 10000 AS flight), 'new' FROM flights WHERE day = 13
    UNION ALL SELECT * REPLACE ('???' AS dest, 9 AS revision), 'late' FROM flights WHERE dest = 'BOS'
    UNION ALL SELECT * REPLACE (12 AS revision), 'delete' FROM flights WHERE dep_time IS NULL
    UNION ALL SELECT * REPLACE (8 AS revision), 'delete' FROM flights WHERE dest = 'SFO'
"""
ANSWER = f"""
    SELECT * EXCLUDE (kind) FROM (
        SELECT * FROM (SELECT *, 'loaded' AS kind FROM flights UNION ALL FROM changes)
        QUALIFY row_number() OVER (PARTITION BY {KEY} ORDER BY revision DESC, kind = 'loaded') = 1
    ) WHERE kind <> 'delete'
"""


@pytest.fixture(scope="module")
def flights():
    # Importing the package would need pandas.
    with zipfile.ZipFile(distribution("nycflights13").locate_file("nycflights13/data/flights.csv.zip")) as archive:
        options = pyarrow.csv.ConvertOptions(
            strings_can_be_null=True, column_types={"time_hour": pa.timestamp("us", "UTC")}
        )
        rows = pyarrow.csv.read_csv(archive.open("flights.csv"), convert_options=options)
    return rows.append_column("revision", pa.repeat(10, rows.num_rows))


def assert_same(duck, found, relation):
    columns = duck.table(relation).columns
    duck.register("found", found.select(columns))
    assert duck.sql(f"FROM found EXCEPT ALL FROM {relation} LIMIT 5").to_arrow_table().to_pylist() == []
    assert duck.sql(f"FROM {relation} EXCEPT ALL FROM found LIMIT 5").to_arrow_table().to_pylist() == []


@pytest.mark.parametrize("table", ["disk", "s3"], indirect=True)
def test_flights(table, duck, flights):
    duck.from_arrow(flights).create("flights")
    layout = ["--key", KEY, "--partition", "month", "--ordering", "revision"]
    months = [duck.sql(f"FROM flights WHERE month = {month}").to_arrow_table() for month in range(1, 13)]
    assert sum(table.load(month, *layout)["inserted"] for month in months) == 336_776
    assert_same(duck, table.scan(), "flights")

    duck.sql(CHANGES).create("changes")
    duck.sql(ANSWER).create("answer")
    report = table.load(duck.table("changes").to_arrow_table(), "--delete-when", "kind=delete")
    assert min(report[count] for count in ["inserted", "updated", "deleted", "stale"]) > 5000
    assert 336_776 + report["inserted"] - report["deleted"] == len(duck.table("answer"))
    assert_same(duck, table.scan(), "answer")
    assert_same(duck, pa.Table.from_batches(HudiTable(table.location, {"aws_allow_http": "true"}).read()), "answer")
