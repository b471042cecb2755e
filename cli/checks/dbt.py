"""Does the dbt project here have the hook, its macro package and the plugin?"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from headwater.cli.checks.facts import Facts
from headwater.cli.checks.findings import Finding, error, ok, warning

if TYPE_CHECKING:
    from headwater.extractors.dbt.project import Project

_INIT = "Run `headwater dbt init`."
_REPLAY = "Where no plugin can run, use `headwater dbt replay`."
_HAS_PLUGIN = "import importlib.util as u; print(bool(u.find_spec('dbt_headwater')))"


def project_emits(facts: Facts) -> Iterator[Finding]:
    here = Path.cwd()
    named = os.environ.get("DBT_PROJECT_DIR")
    found = [each for each in (here, *here.parents) if (each / "dbt_project.yml").is_file()]
    if not (named or found):
        return
    from headwater.extractors.dbt.project import Project
    from headwater.extractors.dbt.project_yaml import ProjectError

    try:
        yield from _findings(Project.at(Path(named or found[0])))
    except (ProjectError, OSError) as fault:
        yield error(f"The dbt project cannot be read: {fault}.", "Mend it, or DBT_PROJECT_DIR.")


def _findings(project: Project) -> Iterator[Finding]:
    from headwater.extractors.dbt.project import KINDS, VENDORED

    hooked = list(filter(project.has_hook, KINDS))
    if not hooked and not project.has_inline_hook():
        yield error(f"{project.folder} has no headwater post-hook, so dbt emits nothing.", _INIT)
        return
    if not (project.installed_package() / "dbt_project.yml").is_file():
        remedy = "Run `dbt deps`." if project.package_source() else _INIT
        yield error("The hook's macro package is not installed, so every model fails.", remedy)
    elif not project.package_source():
        yield warning("The macro package is not listed, so `dbt deps` may delete it.", _INIT)
    if project.has_other_package():
        source = project.package_source()
        is_ours = source is None or Path(source) == Path(VENDORED)
        yield warning(
            "The macro package is not this headwater's, so lineage may be missing or wrong.",
            _INIT if is_ours else f"Bring {source} to this release, and run `dbt deps`.",
        )
    for kind in KINDS:
        if hooked and kind not in hooked and project.builds(kind):
            yield warning(f"dbt_project.yml has no hook for {kind}.", _INIT)
    yield _plugin()


def _plugin() -> Finding:
    command = shutil.which("dbt")
    python = _interpreter(Path(command)) if command else sys.executable
    if command is None and not find_spec("dbt"):
        return warning(
            "The project has the hook, but dbt is not installed here.",
            f"Install headwater where dbt runs, and run this there. {_REPLAY}",
        )
    answer = _ask(python) if python else None
    if answer == "True":
        return ok("The project has the hook, and dbt has the plugin.")
    if answer == "False":
        return error(
            f"The project has the hook, but dbt's Python, {python}, lacks the plugin.",
            f"Install headwater for that Python. {_REPLAY}",
        )
    return warning(
        f"The project has the hook, but {command} may lack the plugin: its Python is not known.",
        f"Run this in dbt's own environment. {_REPLAY}",
    )


def _interpreter(command: Path) -> str | None:
    """dbt often has an environment of its own, and then our being installed proves nothing."""
    with command.open("rb") as file:
        first = file.readline(1000).decode(errors="replace").strip()
    if first.startswith("#!") and "python" in first:
        words = first[2:].split()
        return shutil.which(words[-1] if words[0].endswith("/env") else words[0])
    # Installers write a shell script or a program when the path is long, or on Windows.
    folder = command.resolve().parent
    is_environment = (folder.parent / "pyvenv.cfg").exists()
    return shutil.which("python", path=folder) if is_environment else None


def _ask(python: str) -> str | None:
    try:
        done = subprocess.run(
            [python, "-c", _HAS_PLUGIN], stdin=subprocess.DEVNULL, capture_output=True, timeout=60
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout.decode(errors="replace").strip()
