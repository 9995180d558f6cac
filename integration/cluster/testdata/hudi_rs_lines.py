"""Prints, as CSV, the rows that hudi-rs finds in the table at the given location."""

import sys

from hudi import HudiTable

COLUMNS = ["id", "region", "seen", "note"]

print(",".join(COLUMNS))
for batch in HudiTable(sys.argv[1], {"aws_allow_http": "true"}).read():
    for row in batch.to_pylist():
        print(",".join(str(row[name]) for name in COLUMNS))
