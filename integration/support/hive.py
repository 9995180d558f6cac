"""Hive itself, with its metastore and Tez in one JVM that listens on no port."""

import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

OPENED_PACKAGES = [
    "java.lang",
    "java.net",
    "java.nio",
    "java.util",
    "java.util.concurrent",
    "java.util.concurrent.atomic",
]


class HiveError(Exception):
    """A statement failed. The message is Hive's stack trace."""


class Hive:
    def __init__(self, process: subprocess.Popen[str], log: Path) -> None:
        self._process = process
        self._log = log

    def sql(self, statement: str, settings: dict[str, str] | None = None) -> list[str]:
        """Returns the rows as Hive's shell prints them, with tabs between their values."""
        assert self._process.stdin
        assert self._process.stdout
        request = {"sql": statement.rstrip(";\n"), "settings": settings or {}}
        print(json.dumps(request), file=self._process.stdin, flush=True)
        line = self._process.stdout.readline()
        assert line, self._log.read_text()
        reply = json.loads(line)
        if "error" in reply:
            raise HiveError(reply["error"])
        return list(reply["rows"])


def _write_settings(scratch: Path) -> None:
    settings = {
        "datanucleus.schema.autoCreateAll": "true",
        "hadoop.tmp.dir": f"{scratch}/hadoop",
        "hive.exec.local.scratchdir": f"{scratch}/local",
        "hive.exec.scratchdir": f"{scratch}/scratch",
        "hive.execution.engine": "tez",
        "hive.metastore.schema.verification": "false",
        "hive.metastore.warehouse.dir": f"{scratch}/warehouse",
        "hive.user.install.directory": f"{scratch}/jars",
        "javax.jdo.option.ConnectionURL": "jdbc:derby:memory:metastore;create=true",
        "tez.am.tez-ui.webservice.enable": "false",
        "tez.ignore.lib.uris": "true",
        "tez.local.mode": "true",
        "tez.local.mode.without.network": "true",
        "tez.runtime.io.sort.mb": "24",
        "tez.runtime.optimize.local.fetch": "true",
        "tez.runtime.unordered.output.buffer.size-mb": "24",
        "tez.staging-dir": f"{scratch}/tez",
    }
    root = ElementTree.Element("configuration")
    for name, value in settings.items():
        entry = ElementTree.SubElement(root, "property")
        ElementTree.SubElement(entry, "name").text = name
        ElementTree.SubElement(entry, "value").text = value
    ElementTree.ElementTree(root).write(scratch / "hive-site.xml")


@contextmanager
def start(scratch: Path) -> Iterator[Hive]:
    _write_settings(scratch)
    tools = Path(os.environ["HIVE_TOOLS"])
    # Hive is built against the copies of libraries that hive-exec holds, so that comes first.
    jars = sorted(tools.glob("jars/*.jar"), key=lambda jar: (not jar.name.startswith("hive-exec"), jar.name))
    # Hudi's bundle for Spark has its input formats for Hive too.
    jars.append(Path(os.environ["HUDI_BUNDLES"], "hudi-spark3.5-bundle_2.12-1.1.1.jar"))
    command = [
        "java",
        *(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in OPENED_PACKAGES),
        "-Xmx2g",
        "-XX:TieredStopAtLevel=1",
        "-XX:+UseSerialGC",
        "-Duser.timezone=UTC",
        f"-Djava.io.tmpdir={scratch}",
        "-cp",
        os.pathsep.join(map(str, [scratch, tools / "classes", *jars])),
        "Shell",
    ]
    log = scratch / "stderr.log"
    pipe = subprocess.PIPE
    with (
        log.open("w") as errors,
        subprocess.Popen(command, cwd=scratch, stdin=pipe, stdout=pipe, stderr=errors, encoding="utf-8") as process,
    ):
        try:
            yield Hive(process, log)
        finally:
            process.kill()
