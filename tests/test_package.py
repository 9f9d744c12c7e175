import ast
import os
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
STAGES = [
    *(
        "errors",
        "progress",
        "settings",
        "database",
        "files",
        "parquet",
        "tasks",
        "networks",
        "inputs",
        "rasters",
        "imagery",
    ),
    *("features", "model", "retrieval", "valuation", "training", "evaluation", "additions"),
    *("store", "demo", "report", "api", "server", "cli"),
]


def test_imports_point_one_way():
    backwards = []
    for path in (ROOT / "comps").glob("*/*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("comps."):
                stage = node.module.split(".")[1]
                if STAGES.index(stage) > STAGES.index(path.parent.name):
                    backwards.append((path.name, node.module))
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
