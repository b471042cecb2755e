"""How the dbt operator ends: with a real dbt that fails, and with a stand-in that never would."""

import json
import sys

from headwater.settings import Settings
from tests.support.airflow_runs import Airflow

SCRIPT = """
import json, pathlib, signal, sys, threading, time
from headwater.operators import DbtLineageOperator

def fault(**arguments):
    try:
        DbtLineageOperator(task_id="dbt", **arguments).execute({"ti": None})
    except BaseException as error:
        return f"{type(error).__name__}: {error}"

def time_out_once_started():
    while not pathlib.Path("started").exists():
        time.sleep(0.05)
    signal.pthread_kill(threading.main_thread().ident, signal.SIGALRM)

signal.signal(signal.SIGINT, signal.SIG_IGN)  # as in a worker started with `&`
signal.signal(signal.SIGALRM, lambda *_: sys.exit("timed out"))
threading.Thread(target=time_out_once_started, daemon=True).start()
print(json.dumps([
    fault(project_dir="absent"),
    fault(project_dir=".", dbt_executable="no-such-dbt"),
    fault(project_dir=".", command="build --no-such-flag"),
    fault(project_dir=".", dbt_executable="./endless", command=["a b; c"]),
]))
"""
ENDLESS = """
import pathlib, sys, time
try:
    pathlib.Path("started").touch()
    time.sleep(300)
except KeyboardInterrupt:
    pathlib.Path("interrupted").write_text(sys.argv[1])
"""


def test_failures_name_their_cause_and_a_time_out_interrupts_dbt(tmp_path):
    (tmp_path / "dbt_project.yml").write_text("name: shop\n")
    (tmp_path / "endless").write_text(f"#!{sys.executable}{ENDLESS}")
    (tmp_path / "endless").chmod(0o755)
    quiet = {"DO_NOT_TRACK": "1", "DBT_SEND_ANONYMOUS_USAGE_STATS": "false"}
    done = Airflow(tmp_path).python("-c", SCRIPT, DBT_VERSION_CHECK="false", **quiet)
    assert json.loads(done.stdout.splitlines()[-1]) == [
        "ValueError: There is no dbt_project.yml in absent",
        "ValueError: no-such-dbt was not found; install dbt, or set dbt_executable",
        "RuntimeError: dbt ended with exit code 2; its output is in this log",
        "SystemExit: timed out",
    ]
    assert (tmp_path / "interrupted").read_text() == "a b; c"


WHERE = """
import pathlib
from headwater.operators import DbtLineageOperator, dbt

dbt._parent = lambda _: {}
for project in ("plain", "own"):
    DbtLineageOperator(task_id="dbt", project_dir=project, dbt_executable="./tell").execute(
        {"ti": None}
    )
    pathlib.Path("openlineage.yml").unlink(missing_ok=True)
"""
TELL = """
import json, pathlib
from headwater.settings.home import home_folder
from headwater.transports.configured import chosen_transport
pathlib.Path("told").write_text(json.dumps([chosen_transport(None), str(home_folder())]))
"""


def test_dbt_finds_the_workers_files_and_mixes_no_two_transports(tmp_path):
    for project in ("plain", "own"):
        (tmp_path / project).mkdir()
        (tmp_path / project / "dbt_project.yml").write_text("name: shop\n")
    own = {"type": "http", "url": "http://127.0.0.1:1"}
    (tmp_path / "own/openlineage.yml").write_text(json.dumps({"transport": own}))
    (tmp_path / "tell").write_text(f"#!{sys.executable}{TELL}")
    (tmp_path / "tell").chmod(0o755)
    airflows = own | {"auth": {"type": "api_key", "apiKey": "for-airflows-backend"}}
    done = Airflow(tmp_path).python(
        "-c",
        f"open('openlineage.yml', 'w').write('transport: {{type: console}}'){WHERE}",
        OPENLINEAGE_CONFIG=None,
        HOME=str(tmp_path),
        HEADWATER_HOME="home",
        AIRFLOW__OPENLINEAGE__TRANSPORT=json.dumps(airflows),
    )
    assert done.returncode == 0, done.stdout
    told = [json.loads((tmp_path / name / "told").read_text()) for name in ("plain", "own")]
    assert told == [[each, str(tmp_path / "home")] for each in ({"type": "console"}, own)]


def test_dbt_gets_airflows_settings_where_the_project_has_none(tmp_path):
    for project in ("plain", "own"):
        (tmp_path / project).mkdir()
        (tmp_path / project / "dbt_project.yml").write_text("name: shop\n")
    (tmp_path / "own/headwater.toml").write_text('sql-text = "drop"')
    tell = "from headwater.settings import *; open('told', 'w').write(repr(load_settings()))"
    (tmp_path / "tell").write_text(f"#!{sys.executable}\n{tell}")
    (tmp_path / "tell").chmod(0o755)
    section = {
        "sql_text": "strip_literals",
        "namespace_overrides": '{"a://old": "a://new"}',
        "temporary_tables": "tmp_{1,2},scratch",
        "schema_lookup": "false",
    }
    variables = {f"AIRFLOW__HEADWATER__{key.upper()}": text for key, text in section.items()}
    done = Airflow(tmp_path).python("-c", WHERE, **variables)
    assert done.returncode == 0, done.stdout
    assert (tmp_path / "plain/told").read_text() == repr(Settings(**section))
    assert (tmp_path / "own/told").read_text() == repr(Settings(**section | {"sql_text": "drop"}))
