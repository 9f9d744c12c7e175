import ast
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
# In the order of the table in the architecture page, which is thus the one statement of it.
TABLE = re.findall(r"^\| (`.*?) \|", (ROOT / "docs" / "architecture.md").read_text(), re.M)
STAGES = re.findall(r"\w+", " ".join(TABLE))


def imported_stages(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = (f"{start}{alias.name}".split(".") for alias in node.names)
            yield from (name[1] if name[1:] else "api" for name in names if name[0] == "comps")


def test_imports_point_one_way():
    backwards = [
        (path.name, stage)
        for path in (ROOT / "comps").rglob("[a-z]*.py")
        for stage in imported_stages(path)
        if STAGES.index(stage) > STAGES.index(Path(path.relative_to(ROOT).parts[1]).stem)
    ]
    assert backwards == []


def test_the_wheel_runs_the_demo_away_from_the_checkout(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    script = "import comps.cli, comps.database as d; print(d._SQL_FOLDER); comps.cli.main()"
    done = subprocess.run(
        [sys.executable, "-c", script, "demo", "--sales", "200", "--no-imagery"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
        capture_output=True,
        text=True,
        check=True,
    )
    assert done.stdout.startswith(str(tmp_path / "site" / "comps" / "sql"))
    assert "Generated town" in done.stdout and "80% range" in done.stdout
