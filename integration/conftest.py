import os
import uuid
from contextlib import ExitStack

import duckdb
import pytest

from support import catalogs, iceberg_engines, iceberg_trino, spark
from support.table import Table

ENGINES = ["pyiceberg", "polars", "duckdb", "clickhouse", "spark"]


def pytest_addoption(parser):
    parser.addoption("--one-engine", action="store_true", help="have Iceberg's readers take the cases in turn")


def pytest_configure():
    if "BUCKETLAKE" not in os.environ:
        raise pytest.UsageError("run these tests with 'make integration' or 'integration/run.sh pytest'")
    pytest.register_assert_rewrite("support.iceberg_checks")


def pytest_itemcollected(item):
    if "trino" in item.fixturenames:
        item.add_marker("trino")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """Keeps the tests of a Hudi release together, so that its JVM starts once."""
    if config.getoption("--one-engine"):
        items[:] = one_engine_for_each_case(items)
    items.sort(key=lambda item: item.callspec.params.get("version", "") if hasattr(item, "callspec") else "")


def one_engine_for_each_case(items):
    turns = {}
    for item in items:
        if "engine" not in item.fixturenames or item.get_closest_marker("every_engine"):
            yield item
            continue
        case = dict(item.callspec.params)
        engine = case.pop("engine")
        turn = turns.setdefault((item.originalname, repr(case)), len(turns))
        if engine == ENGINES[turn % len(ENGINES)]:
            yield item


@pytest.fixture
def table(request, tmp_path):
    """A place for a table: on disk, or on MinIO if it is parametrized with "s3"."""
    if getattr(request, "param", "disk") == "s3":
        return Table(f"s3://{os.environ['BUCKETLAKE_TEST_BUCKET']}/{uuid.uuid4().hex}/events", tmp_path)
    return Table(str(tmp_path / "events"), tmp_path)


@pytest.fixture
def duck():
    with duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False}) as db:
        yield db


@pytest.fixture(scope="session")
def releases(tmp_path_factory):
    """Starts a release's JVM, and stops the one before."""
    running = {}
    with ExitStack() as stack:

        def switch_to(version):
            if version not in running:
                stack.close()
                running.clear()
                running[version] = stack.enter_context(spark.start(version, tmp_path_factory.mktemp("spark")))
            return running[version]

        yield switch_to


@pytest.fixture
def hudi(releases, version):
    release = releases(version)
    yield release
    release.forget_tables()


@pytest.fixture
def spark_iceberg(releases):
    """Iceberg's reader for Spark, in the JVM of the newest Hudi."""
    return iceberg_engines.Spark(releases("1.1.1").spark)


@pytest.fixture(scope="session")
def duckdb_iceberg():
    with iceberg_engines.start_duckdb() as duck:
        yield duck


@pytest.fixture(scope="session")
def trino(tmp_path_factory):
    with iceberg_trino.start(tmp_path_factory.mktemp("trino")) as server:
        yield server


@pytest.fixture(scope="session")
def glue_endpoint():
    with catalogs.start_glue() as endpoint:
        yield endpoint


@pytest.fixture
def glue(glue_endpoint, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL_GLUE", glue_endpoint)
    return catalogs.Glue(glue_endpoint)


@pytest.fixture(scope="session")
def rest_url(tmp_path_factory):
    with catalogs.start_rest(tmp_path_factory.mktemp("rest")) as url:
        yield url


@pytest.fixture
def rest(rest_url):
    return catalogs.Rest(rest_url)


@pytest.fixture(params=[*ENGINES, pytest.param("trino", marks=pytest.mark.trino)])
def engine(request):
    """Each reader of Iceberg tables in turn."""
    embedded = {
        "pyiceberg": iceberg_engines.PyIceberg,
        "polars": iceberg_engines.Polars,
        "clickhouse": iceberg_engines.ClickHouse,
    }
    if request.param in embedded:
        return embedded[request.param]()
    return request.getfixturevalue("trino" if request.param == "trino" else f"{request.param}_iceberg")
