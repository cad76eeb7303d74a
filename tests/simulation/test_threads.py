import os
import select
import signal
import subprocess
import sys

import pytest

import avi_lib as avi

ENDLESS = """
import os, signal
os.environ.pop("TQDM_DISABLE", None)
signal.signal(signal.SIGINT, signal.default_int_handler)
import avi_lib as avi
from avi_lib.simulation import threads
threads.PROGRESS_DELAY = 0.01
ring = avi.examples.ring(2000, 0.9)
avi.{}
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
@pytest.mark.parametrize(
    "call",
    [
        "approximate_value_iteration(ring, error=1, n_steps=10**7)",
        "approximate_value_iteration(ring, error=lambda J: 1, n_steps=10**7)",
        "td(ring, n_steps=10**7, n_paths=2000, n_records=2)",
    ],
)
def test_a_run_of_hours_shows_progress_and_stops_on_ctrl_c(call):
    command = [sys.executable, "-c", ENDLESS.format(call)]
    termios = pytest.importorskip("termios")
    reader, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    with subprocess.Popen(command, stderr=terminal) as process:
        try:
            output = b""
            while b"%|" not in output:
                assert select.select([reader], [], [], 60)[0]
                output += os.read(reader, 100)
            process.send_signal(signal.SIGINT)
            while process.poll() is None and select.select([reader], [], [], 0.5)[0]:
                os.read(reader, 10_000)  # a full terminal would block the process
            assert process.wait(timeout=30) == -signal.SIGINT
        finally:
            process.kill()
            os.close(reader)
            os.close(terminal)


def test_no_progress_bar_is_written_to_a_log():
    call = "approximate_value_iteration(ring, error=lambda J: 1, n_steps=300, n_paths=8)"
    command = [sys.executable, "-c", ENDLESS.format(call)]
    assert not subprocess.run(command, capture_output=True, check=True).stderr


def test_exception_in_an_observer_stops_every_thread():
    def observer(block):
        if block.paths[0] == 0:
            raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        avi.approximate_value_iteration(
            avi.examples.ring(2000, 0.9), n_steps=10**7, observers=[observer]
        )


@pytest.mark.parametrize("noise", [avi.GrowingNoise(0.1), avi.BoundedNoise(1)])
def test_drawing_ahead_on_a_spare_thread_changes_no_number(noise):
    options = {"error": 0.5, "noise": noise, "n_paths": 1, "n_steps": 300_000}
    alone, helped = (
        avi.approximate_value_iteration(avi.examples.forest(), n_threads=n, **options)
        for n in (1, 2)
    )
    assert alone.iterates.tolist() == helped.iterates.tolist()
    assert (helped.errors == 0.5).all()
