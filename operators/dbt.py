"""Run dbt so that its lineage hangs under the task, and goes where the task's does."""

from __future__ import annotations

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from airflow.providers.common.compat.sdk import BaseOperator

from headwater.settings.home import home_folder
from headwater.settings.sources import as_variables

_SECONDS_TO_STOP = 30
_OWN_TRANSPORT = ("OPENLINEAGE_URL", "OPENLINEAGE_CONFIG", "OPENLINEAGE__TRANSPORT")


class DbtLineageOperator(BaseOperator):
    """Runs one dbt command, with no shell, and fails if dbt does.

    :param project_dir: The folder with `dbt_project.yml`. dbt runs in it.
    :param command: What follows `dbt`: a list of arguments, or text to split as a shell would.
    :param env: Variables for dbt, on top of the task's own.
    :param dbt_executable: By default the `dbt` on `PATH`, or else the one beside Airflow's Python.
    """

    template_fields = ("project_dir", "command", "env", "dbt_executable")

    def __init__(
        self,
        *,
        project_dir: str | os.PathLike[str],
        command: str | Sequence[str] = "build",
        env: Mapping[str, str] | None = None,
        dbt_executable: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.project_dir = os.fspath(project_dir) if isinstance(project_dir, Path) else project_dir
        self.command = command
        self.env = env
        self.dbt_executable = dbt_executable
        self._process: subprocess.Popen[bytes] | None = None

    def execute(self, context: Any) -> None:
        if not Path(self.project_dir, "dbt_project.yml").is_file():
            raise ValueError(f"There is no dbt_project.yml in {self.project_dir}")
        words = shlex.split(self.command) if isinstance(self.command, str) else self.command
        ignores_interrupts = signal.getsignal(signal.SIGINT) is signal.SIG_IGN
        self._process = process = subprocess.Popen(
            [self._executable(), *map(str, words)],
            cwd=self.project_dir,
            env=self._environment(context["ti"]),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            preexec_fn=_hear_interrupts if ignores_interrupts else None,
        )
        # In a thread, so that dbt's output is still taken while we wait for it to stop.
        relay = threading.Thread(target=self._relay, args=[process.stdout], daemon=True)
        relay.start()
        try:
            code = process.wait()
        finally:
            self.on_kill()
            relay.join(5)
        if code:
            raise RuntimeError(f"dbt ended with exit code {code}; its output is in this log")

    def on_kill(self) -> None:
        """SIGINT lets dbt cancel its queries, which SIGTERM would leave running."""
        if self._process and self._process.poll() is None:
            self._process.send_signal(signal.SIGINT)
            try:
                self._process.wait(_SECONDS_TO_STOP)
            except subprocess.TimeoutExpired:
                self._process.kill()

    def _relay(self, output: Any) -> None:
        with output:
            for line in output:
                self.log.info("%s", line.decode(errors="replace").rstrip())

    def _executable(self) -> str:
        path = os.pathsep.join([*os.get_exec_path(self.env), *os.get_exec_path()])
        beside = Path(sys.executable).parent
        name = self.dbt_executable or "dbt"
        if not (found := shutil.which(name, path=f"{path}{os.pathsep}{beside}")):
            raise ValueError(f"{name} was not found; install dbt, or set dbt_executable")
        return str(Path(found).absolute())

    def _environment(self, task_instance: Any) -> dict[str, str]:
        given = {name: str(value) for name, value in (self.env or {}).items()}
        linked: dict[str, str] = {}
        try:
            if os.environ.get("HEADWATER_HOME"):  # a relative one would lead into the project
                linked["HEADWATER_HOME"] = str(home_folder())
            linked |= _settings(Path(self.project_dir))
            linked |= _parent(task_instance)
            if not any(name.startswith(_OWN_TRANSPORT) for name in given):
                linked |= _transport(Path(self.project_dir))
        except Exception as error:  # its text could quote the transport's secrets
            self.log.warning("dbt's lineage is not linked to this task (%s)", type(error).__name__)
        return {"DBT_USE_COLORS": "false", **os.environ, **linked, **given}


def _hear_interrupts() -> None:
    """A worker started in a shell's background ignores SIGINT, and dbt would inherit that."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def _parent(task_instance: Any) -> dict[str, str]:
    from airflow.providers.openlineage import conf
    from airflow.providers.openlineage.plugins import macros

    if conf.is_disabled():
        return {}
    context = {
        "run": {"runId": macros.lineage_run_id(task_instance)},
        "job": {"namespace": conf.namespace(), "name": macros.lineage_job_name(task_instance)},
        "root": {
            "run": {"runId": macros.lineage_root_run_id(task_instance)},
            "job": {
                "namespace": macros.lineage_root_job_namespace(task_instance),
                "name": macros.lineage_root_job_name(task_instance),
            },
        },
    }
    return {
        "OPENLINEAGE_CONTEXT": json.dumps({"parent": context}),
        "OPENLINEAGE_PARENT_ID": macros.lineage_parent_id(task_instance),
        "OPENLINEAGE_ROOT_PARENT_ID": macros.lineage_root_parent_id(task_instance),
    }


def _transport(project: Path) -> dict[str, str]:
    """dbt does not read Airflow's configuration, and looks for the client's in another folder."""
    import yaml

    from headwater.transports.configured import chosen_transport
    from headwater.transports.flushing import airflow_transport

    named, own = Path(os.environ.get("OPENLINEAGE_CONFIG", "")), project / "openlineage.yml"
    is_read = own.is_file() and not named.is_file()
    if is_read and (yaml.safe_load(own.read_bytes()) or {}).get("transport"):
        return {}  # the client would merge the two, and send Airflow's key to the project's URL
    if chosen_transport(None).get("type"):
        file = next(filter(Path.is_file, (named, Path("openlineage.yml"))), None)
        return {"OPENLINEAGE_CONFIG": str(file.absolute())} if file else {}
    transport = airflow_transport()
    return {"OPENLINEAGE__TRANSPORT": json.dumps(transport)} if transport.get("type") else {}


def _settings(project: Path) -> dict[str, str]:
    """dbt reads neither Airflow's `[headwater]` section nor the file in the worker's folder."""
    from headwater.extractors.airflow.configuration import task_settings

    settings = task_settings()[0]
    graph = {"HEADWATER__GRAPH": settings.graph} if settings.graph else {}
    return as_variables(settings, project) | graph
