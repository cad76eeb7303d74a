"""The package as a reader installs it. `make test-site` runs this file, after `make book`."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert not done.returncode, done.stdout + done.stderr
    return done.stdout


def environment(folder, *requirements):
    """The Python of a new environment, which holds these and no more."""
    run(UV, "venv", "--python", sys.executable, folder / "env")
    lock, python = ROOT / "requirements-lock.txt", folder / "env/bin/python"
    run(UV, "pip", "install", "--python", python, "--constraint", lock, *requirements)
    return python


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(UV, "build", "--wheel", "--out-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def test_wheel_holds_the_typed_library_and_nothing_else(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    assert "avi_lib/py.typed" in names
    assert all(
        name.startswith("avi_lib") and not name.endswith((".ipynb", ".nbi")) for name in names
    )


def test_readme_runs_where_nothing_can_be_cached(wheel, tmp_path):
    """A file in the place of each cache folder stops even root, as a read-only folder would not."""
    python = environment(tmp_path, wheel)
    for module in tmp_path.glob("env/lib/*/site-packages/avi_lib/**/__init__.py"):
        module.with_name("__pycache__").touch()
    (home := tmp_path / "home").touch()
    variables = os.environ | {"HOME": str(home), "XDG_CACHE_HOME": str(home)}
    example = shutil.copy(ROOT / "README.md", tmp_path)
    assert "Test passed" in run(python, "-m", "doctest", "-v", example, cwd=tmp_path, env=variables)


def test_downloaded_chapter_runs_on_an_install_from_git(tmp_path):
    python = environment(tmp_path, f"avi-lib[chapters] @ git+{ROOT.as_uri()}", "nbclient")
    download = ROOT / "_build/html/_sources/book/avi/fitted.ipynb"
    variables = os.environ | {"PATH": f"{python.parent}{os.pathsep}{os.environ['PATH']}"}
    run(
        python.with_name("jupyter-execute"),
        shutil.copy(download, tmp_path),
        cwd=tmp_path,
        env=variables,
    )
