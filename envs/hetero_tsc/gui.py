"""sumo-gui, over TraCI: libsumo's own window would kill the process where there is no display."""

import io
import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any

from hetero_tsc.tools import SimulationError, libsumo, program


def has_display() -> bool:
    return sys.platform != "linux" or bool(os.environ.get("DISPLAY"))


def check_display() -> None:
    if not has_display():
        raise SimulationError(
            "sumo-gui needs a display, and DISPLAY is not set: without one, use "
            "render_mode='rgb_array' or compare --report"
        )


def open_gui(arguments: Sequence[str]) -> Any:
    """A TraCI connection to a new window. Closing the connection closes the window."""
    libsumo()  # sets SUMO_HOME
    import traci
    from sumolib.miscutils import getFreeSocketPort

    port = getFreeSocketPort()
    options = f"--remote-port={port}", "--start", "--quit-on-end", "--delay=50"
    process = subprocess.Popen([program("sumo-gui"), *arguments, *options])
    try:
        with redirect_stdout(io.StringIO()):  # it prints each try
            connection = traci.connect(port, 600, "127.0.0.1", process, 0.1)
        connection.getVersion()
    except Exception:
        process.kill()
        process.wait()
        display = os.environ.get("DISPLAY")
        raise SimulationError(f"sumo-gui did not start on display {display}") from None
    return connection
