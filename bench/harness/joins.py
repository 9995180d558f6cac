"""Orders joined to their customers. Both contenders read the same files, and write one Parquet file."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from harness.data import COPY_OPTIONS, Input, Inputs, quote, quote_all
from harness.measure import log
from harness.process import BUCKETLAKE, BenchError, Finished, ask, run
from harness.state import fresh
from harness.tables import hudi_files

REFERENCE_ORDERS = 10_000_000
ORDERS_PER_CUSTOMER = 10
BUDGET = 256 << 20

ORDERS = """
    SELECT n AS id,
        (hash('customer' || n) % {customers})::BIGINT AS customer_id,
        to_timestamp(1700000000 + n) AS placed,
        (hash('quantity' || n) % 50)::INTEGER AS quantity,
        (hash('amount' || n) % 100000)::DOUBLE / 100 AS amount,
        list_element(['new', 'paid', 'sent', 'done'], 1 + (hash('status' || n) % 4)::INTEGER) AS status
    FROM range({orders}) t(n)"""
CUSTOMERS = """
    SELECT n AS customer_id,
        md5('name' || n)[:16] AS name,
        'city-' || hash('city' || n) % 500 AS city,
        DATE '2015-01-01' + (hash('since' || n) % 3000)::INTEGER AS since
    FROM range({customers}) t(n)"""
COLUMNS = "id, customer_id, placed, quantity, amount, status, name, city, since"


def loaded(source: Input, layout: Sequence[str]) -> Path:
    """The load is not timed, so its table is kept beside its input."""
    kept = source.path.with_suffix(".table")
    if not kept.exists():
        log(f"loading {kept.name}")
        with tempfile.TemporaryDirectory(dir=kept.parent) as folder:
            run([BUCKETLAKE, "load", Path(folder, "table"), source.path, *layout])
            Path(folder, "table").rename(kept)
    return kept


class Shop:
    """Two tables, and the first result that was seen, which all others must equal."""

    def __init__(self, inputs: Inputs, scratch: Path, orders: int) -> None:
        self.orders = orders
        self._scratch = scratch
        sizes = {"orders": orders, "customers": orders // ORDERS_PER_CUSTOMER}
        self._tables = [
            loaded(inputs.make(f"{name}-{sizes[name]}", query.format(**sizes), "parquet"), layout.split())
            for name, query, layout in (
                ("orders", ORDERS, "--key customer_id,id --bucket-by customer_id --buckets 64"),
                ("customers", CUSTOMERS, "--key customer_id --buckets 16"),
            )
        ]
        self._files = [hudi_files(table) for table in self._tables]
        self._digest: str | None = None

    def join_by_bucketlake(self) -> Finished:
        flags = ["--on", "customer_id", "--memory", str(BUDGET)]
        return self._trial(lambda output: run([BUCKETLAKE, "join", *self._tables, *flags, "--output", output]))

    def join_by_duckdb(self) -> Finished:
        """It has no limit on its memory, and like bucketlake it need keep no order."""
        left, right = (f"read_parquet({quote_all(files)})" for files in self._files)
        query = f"SELECT {COLUMNS} FROM {left} orders JOIN {right} customers USING (customer_id)"
        copy = f"SET preserve_insertion_order = false; COPY ({query})"
        return self._trial(lambda output: ask("duckdb", f"{copy} TO {quote(output)} ({COPY_OPTIONS['parquet']})")[0])

    def _trial(self, join: Callable[[Path], Finished]) -> Finished:
        with fresh(self._scratch, [*self._files[0], *self._files[1]]) as unused:
            output = unused.with_suffix(".parquet")
            done = join(output)
            _, (rows, digest) = ask("duckdb", f"SELECT count(*), sum(hash({COLUMNS}))::VARCHAR FROM {quote(output)}")
            log(f"the result takes {output.stat().st_size >> 20} MiB")
        self._digest = self._digest or digest
        if (rows, digest) != (self.orders, self._digest):
            raise BenchError(f"a join gave {rows} rows with the digest {digest}, not {self.orders} with {self._digest}")
        return done
