import importlib.metadata
import re
import subprocess
import sys
from pathlib import Path

import pytest

import avi_lib


@pytest.mark.parametrize(
    ("layer", "above"),
    [
        ("models", "simulation|theorems|verdict"),
        ("geometry", "simulation|theorems|verdict"),
        ("search", "models|simulation|theorems|verdict"),
        ("simulation", "theorems|verdict"),
    ],
)
def test_imports_point_one_way(layer, above):
    for path in (Path(avi_lib.__file__).parent / layer).glob("*.py"):
        assert not re.search(rf"avi_lib\.({above})", path.read_text(encoding="utf-8")), path


def test_library_loads_neither_matplotlib_nor_the_tools_of_the_book():
    code = "from avi_lib import *; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib", "IPython", "gymnasium", "sklearn", "sphinx"} & set(loaded)


def test_import_alone_loads_nothing_heavy():
    code = "import avi_lib, sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numba", "scipy", "sympy"} & set(loaded)


def test_a_run_with_the_default_steps_does_not_wait_for_sympy():
    run = "avi.approximate_value_iteration(avi.examples.forest(), n_steps=9)"
    code = f"import avi_lib as avi, sys; {run}; print(*sys.modules)"
    assert "sympy" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()


def test_submodules_and_version_are_attributes_of_the_package():
    code = "import avi_lib as avi; avi.plots.use_style, avi.homework.forbid; print(avi.__version__)"
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed.strip() == importlib.metadata.version("avi-lib")
