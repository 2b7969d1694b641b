"""The engine that runs units of work as Spark tasks. Only the units and their small results cross the network."""

import atexit
import io
import logging
import os
import pickle
import re
import shutil
import socket
import subprocess
import sys
import time
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from pydantic import SecretStr

from ingest_assets.core.sql import Connection
from ingest_assets.engines.engine import Result, Unit, connect, duckdb_config
from ingest_assets.errors import IngestError, first_line
from ingest_assets.storage.home import Home

if TYPE_CHECKING:
    from pyspark import Accumulator, SparkContext

log = logging.getLogger(__name__)
# Spark's own setting, which here also bounds the wait for the master and for a task to start.
PATIENCE = "spark.scheduler.maxRegisteredResourcesWaitingTime"
DEFAULTS = {PATIENCE: "45s", "spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false"}
# The later steps of a run get a failed start's error at once, rather than each waiting for its own.
SECONDS_TO_REMEMBER_FAILURE = 20

Results = dict[int, bytes]


@dataclass(frozen=True)
class SparkEngine:
    connection: Connection
    home: Home

    def map(self, units: Sequence[Unit[Result]], at_once: int = 1) -> Iterator[Result]:
        """One job, with a task for each unit. Spark knows how many fit on an executor, so `at_once` is unused."""
        if not units:
            return
        context = SESSION.context(self.home)
        from py4j.protocol import Py4JError  # type: ignore[import-untyped]
        from pyspark.accumulators import AddingAccumulatorParam

        # An accumulator is updated as each task ends, whereas `collect` gives nothing until all have.
        arrived = context.accumulator(_Arrivals(), AddingAccumulatorParam(_Arrivals()))
        task = partial(_run_task, self.home.stage(), self.home.settings.memory_limit, arrived)
        with ThreadPoolExecutor(1) as pool:
            try:
                tasks = context.parallelize(list(enumerate(map(_pack, units))), len(units))
                job = pool.submit(tasks.foreach, task)
                for index in range(len(units)):
                    self._wait_for(index, arrived.value, job, context)
                    yield pickle.loads(arrived.value.pop(index))
                job.result()
            except (Py4JError, ConnectionError) as error:
                # A task that failed on every try leaves the application sound.
                report = _error if SESSION.is_running else SESSION.fail
                raise report(self.home, _cause(error)) from None
            finally:
                if SESSION.is_running:
                    with suppress(Py4JError, ConnectionError):
                        context.cancelAllJobs()

    def _wait_for(self, index: int, arrived: Results, job: Future[None], context: "SparkContext") -> None:
        tracker, last_busy = context.statusTracker(), time.monotonic()
        while index not in arrived:
            if wait([job], timeout=0.1).done and index not in arrived:
                job.result()
                raise SESSION.fail(self.home, "a task's result never reached this process; run again")
            stages = map(tracker.getStageInfo, tracker.getActiveStageIds())
            if any(stage and stage.numActiveTasks for stage in stages):
                last_busy = time.monotonic()
            elif time.monotonic() - last_busy > SESSION.patience:
                raise SESSION.fail(
                    self.home,
                    f"no executor took a task for {SESSION.patience} s; check that workers have free cores and "
                    f"memory and can reach this machine, or raise {PATIENCE}",
                )


class _Arrivals(Results):
    """Results by their unit's index, so a task that ran twice counts once."""

    def __iadd__(self, other: Results) -> "_Arrivals":
        self.update(other)
        return self


def _pack(unit: Unit[Result]) -> bytes:
    """A unit carries the settings, whose passwords no executor needs."""
    pickler = pickle.Pickler(packed := io.BytesIO())
    pickler.dispatch_table = {SecretStr: lambda _: (SecretStr, ("",))}
    pickler.dump(unit)
    return packed.getvalue()


def _run_task(marker: Path, memory_limit: int, arrived: "Accumulator[Any]", task: tuple[int, bytes]) -> None:
    """Runs on an executor. `marker` is a folder just made, which a mere copy of the home would lack."""
    from pyspark import TaskContext

    if not os.access(marker, os.W_OK):
        raise IngestError(
            f"the executor on {socket.gethostname()} can't see or write {marker.parent.parent}; "
            "mount the home at the same path on every machine, writable by the executors' user"
        )
    index, unit = task
    context = TaskContext.get()
    assert context
    with (
        TemporaryDirectory() as spill,
        connect(duckdb_config(memory_limit, int(context.cpus()), Path(spill))) as connection,
    ):
        arrived.add({index: pickle.dumps(pickle.loads(unit)(connection))})


class Session:
    """This process's one Spark application, started when first needed."""

    def __init__(self) -> None:
        self.patience = 0
        self._master: str | None = None
        self._gateway: Any = None
        self._context: SparkContext | None = None
        self._failure: tuple[Home, float, IngestError] | None = None

    @property
    def is_running(self) -> bool:
        if not self._context or _has_ended(self._gateway):
            return False
        with suppress(Exception):  # Java may be on its way out.
            return not self._context._jsc.sc().isStopped()
        return False

    def context(self, home: Home) -> "SparkContext":
        if self._failure and self._failure[0] == home and time.monotonic() < self._failure[1]:
            raise self._failure[2]
        if not (self._context and self.is_running) or self._master != home.settings.spark_master:
            self.close()
            self._master = master = str(home.settings.spark_master)
            if obstacle := _obstacle(master):
                raise self.fail(home, obstacle)
            self._context = self._start(home, master)
        return self._context

    def _start(self, home: Home, master: str) -> "SparkContext":
        # Only Spark's own data frames care, and none is used.
        warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
        from py4j.protocol import Py4JError
        from pyspark import SparkConf, SparkContext
        from pyspark.errors import PySparkException
        from pyspark.find_spark_home import _find_spark_home
        from pyspark.java_gateway import launch_gateway

        if SparkContext._active_spark_context:
            raise self.fail(home, "this process has a Spark session already; stop it first, or run in another process")
        log.info("Starting Spark on %s", master)
        os.environ.setdefault("SPARK_HOME", _find_spark_home())
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        # Py4J logs a traceback, on the root logger, for each call that finds the JVM gone.
        logging.getLogger().addFilter(_is_not_from_py4j)
        logging.getLogger("py4j").setLevel(logging.CRITICAL)
        log_file = home.state / "spark.log"
        log_file.parent.mkdir(exist_ok=True)
        with log_file.open("w") as output, ThreadPoolExecutor(1) as pool:
            try:
                self._gateway = launch_gateway(popen_kwargs={"stdout": output, "stderr": output})  # type: ignore[no-untyped-call]
                conf = SparkConf(_jvm=self._gateway.jvm).setMaster(master)
                if self._gateway.proc:  # spark-submit has named it otherwise
                    conf.setAppName("ingest-assets")
                for key, value in DEFAULTS.items():
                    conf.setIfMissing(key, value)
                self.patience = conf._jconf.getTimeAsSeconds(PATIENCE)  # type: ignore[union-attr]
                # In a thread, it can be given up on, and it leaves the handling of Ctrl-C alone.
                return pool.submit(SparkContext, conf=conf, gateway=self._gateway).result(self.patience)
            except TimeoutError:
                problem = f"the master did not answer in {self.patience} s; check spark_master, or raise {PATIENCE}"
            except (Py4JError, ConnectionError) as error:
                problem = f"{_cause(error)}; check spark_master"
            except (PySparkException, OSError):
                problem = f"Java did not start Spark, which needs Java 17 or later; see {log_file}"
            raise self.fail(home, problem)

    def fail(self, home: Home, problem: str) -> IngestError:
        """Ends the application, so that the next one starts afresh, and returns the error to raise."""
        self.close()
        error = _error(home, problem)
        self._failure = home, time.monotonic() + SECONDS_TO_REMEMBER_FAILURE, error
        return error

    def close(self) -> None:
        """Gives the executors back to the cluster."""
        if not self._gateway:
            return
        from py4j.protocol import Py4JError
        from pyspark import SparkContext

        context, gateway, self._context, self._gateway = self._context, self._gateway, None, None
        if context and not _has_ended(gateway):
            with suppress(Py4JError, ConnectionError):
                context.stop()
        if not gateway.proc:
            return
        gateway.proc.terminate()
        try:
            gateway.proc.wait(10)
        except subprocess.TimeoutExpired:
            gateway.proc.kill()
        gateway.shutdown()
        # PySpark would otherwise go on calling the JVM that has just ended.
        SparkContext._gateway = SparkContext._jvm = SparkContext._active_spark_context = None


SESSION = Session()
atexit.register(SESSION.close)


def _has_ended(gateway: Any) -> bool:
    """Under spark-submit, Java is not this process's child but its parent, and outlives it."""
    return bool(gateway.proc) and gateway.proc.poll() is not None


def _error(home: Home, problem: str) -> IngestError:
    return IngestError(f"Spark on {home.settings.spark_master}: {problem}")


def _obstacle(master: str) -> str | None:
    """What can be known to be wrong before Java starts."""
    if not find_spec("pyspark"):
        return "PySpark is not installed; install ingest-assets[spark]"
    java_home = os.environ.get("JAVA_HOME")
    if not shutil.which(f"{java_home}/bin/java" if java_home else "java"):
        return "Java was not found; install Java 17 or later, and put it on the PATH or in JAVA_HOME"
    if not master.startswith("spark://"):
        return None
    # Spark itself would try for a minute.
    for address in master.removeprefix("spark://").split(","):
        host, _, port = address.rpartition(":")
        with suppress(OSError, ValueError), socket.create_connection((host.strip("[]"), int(port)), timeout=5):
            return None
    return "no master answers there; start it, or correct spark_master, which looks like spark://host:7077"


def _cause(error: Exception) -> str:
    """The one line that matters, out of a Java stack trace that may hold a Python one."""
    text = str(error)
    if missing := re.search(r"No module named '[^']+'|Cannot run program \"[^\"]+\"", text):
        return (
            f"the executors lack ingest-assets[spark] ({missing[0]}); "
            "install it on every machine, and name its Python in PYSPARK_PYTHON"
        )
    in_python = re.findall(r"^(?!org\.|java\.)[\w.]+(?:Error|Exception): (.+)", text, re.MULTILINE)
    in_java = re.findall(r"^: [\w.$]+: (.+)", text, re.MULTILINE)
    return str(next(iter(in_python + in_java), f"the connection to Java was lost ({first_line(error)})"))


def _is_not_from_py4j(record: logging.LogRecord) -> bool:
    return "py4j" not in record.pathname
