"""Answers each request on standard input with the rows that pyiceberg reads in a snapshot."""

import json
import os
import sys

from pyiceberg.table import StaticTable

OPTIONS = {"s3.endpoint": os.environ["AWS_ENDPOINT_URL"], "s3.region": os.environ["AWS_REGION"]}

for line in sys.stdin:
    request = json.loads(line)
    table = StaticTable.from_metadata(request["Location"], OPTIONS)
    rows = table.scan(snapshot_id=request["Snapshot"]).to_arrow().to_pylist()
    texts = ["|".join("NULL" if row.get(c) is None else str(row[c]) for c in request["Columns"]) for row in rows]
    print(json.dumps(texts), flush=True)
