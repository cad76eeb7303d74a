import shutil
import subprocess
import sys
from pathlib import Path

import avi_lib

ONE_STEP = """
import avi_lib as avi
mdp = avi.examples.one_state(0.5, reward=1)
run = avi.approximate_value_iteration(mdp, step_size=1, n_steps=1, n_paths=1)
print(run.final.item(), len(avi.simulation.recursion.advance_built_in.stats.cache_hits))
"""


def test_cache_is_used_until_a_kernel_in_another_file_is_edited(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(avi_lib.__file__).parent, tmp_path / "avi_lib", ignore=ignore)

    def value_and_cache_hits():
        return subprocess.check_output([sys.executable, "-c", ONE_STEP], cwd=tmp_path).split()

    assert value_and_cache_hits() == [b"1.0", b"0"]
    assert value_and_cache_hits() == [b"1.0", b"1"]
    kernels = tmp_path / "avi_lib/models/bellman.py"
    kernels.write_text(kernels.read_text().replace("= sign * best", "= 3 * sign * best"))
    assert value_and_cache_hits() == [b"3.0", b"0"]
    constants = tmp_path / "avi_lib/arrays.py"  # it defines no kernel, but kernels read it
    constants.write_text(constants.read_text().replace("2.0**-53", "2.0**-52"))
    assert value_and_cache_hits() == [b"3.0", b"0"]
