"""What it costs to watch eight stand-in GPUs at 10 Hz: joulekit, WattAMeter and Zeus.

Usage: overhead.py BUILD [SECONDS]. The three run at the same time, so they meet the same machine.
Then joulekit runs alone at 1000 Hz, to go through a hundred times as many samples.
"""

import contextlib
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

WARM_UP_S = 15
START_UP_RUNS = 200

# Only instant power, which is the least that Zeus can be asked to poll.
ZEUS = """
import time
from zeus.monitor import PowerMonitor
monitor = PowerMonitor(update_period=0.1, power_domains=["device_instant"])
time.sleep(1e6)
"""


@dataclass
class Cost:
    cpu_s: float = 0
    rss_mib: float = 0


def family(pid: int) -> list[int]:
    files = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for file in files for child in file.read_text().split()]
    return [pid, *(member for child in children for member in family(child))]


def cost_of(pid: int) -> Cost:
    """Of the monitor and all its helpers, without the job that it measures."""
    cost = Cost()
    for member in family(pid):
        folder = Path(f"/proc/{member}")
        if (folder / "comm").read_text() == "sleep\n":
            continue
        cost.cpu_s += (
            sum(int(f.read_text().split()[0]) for f in folder.glob("task/*/schedstat")) / 1e9
        )
        cost.rss_mib += (
            int((folder / "smaps_rollup").read_text().split("Rss:")[1].split()[0]) / 1024
        )
    return cost


def watch(commands: dict[str, list[str]], seconds: float) -> dict[str, list[Cost]]:
    """Each one's cost after warming up, half-way, and at the end."""
    quiet = subprocess.DEVNULL
    monitors = {
        name: subprocess.Popen(command, stdout=quiet, stderr=quiet, start_new_session=True)
        for name, command in commands.items()
    }
    costs: dict[str, list[Cost]] = {name: [] for name in commands}
    try:
        for wait_s in WARM_UP_S, seconds / 2, seconds / 2:
            time.sleep(wait_s)
            for name, monitor in monitors.items():
                if monitor.poll() is not None:
                    sys.exit(f"{name} ended early; run it by hand: {commands[name]}")
                costs[name].append(cost_of(monitor.pid))
    finally:
        for monitor in monitors.values():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(monitor.pid, signal.SIGKILL)
            monitor.wait()
    return costs


def start_up_ms(joulekit: str) -> list[float]:
    times = []
    for _ in range(START_UP_RUNS):
        start = time.perf_counter()
        subprocess.run(
            [joulekit, "run", "--require", "gpu", "--", "true"], check=True, capture_output=True
        )
        times.append((time.perf_counter() - start) * 1000)
    return times


def report(costs: dict[str, list[Cost]], seconds: float) -> None:
    cpu = {name: (cost[-1].cpu_s - cost[0].cpu_s) / seconds for name, cost in costs.items()}
    print(f"{'':22}{'CPU, % of a core':>18}   memory in MiB at start, middle and end")
    for name, cost in costs.items():
        print(f"{name:22}{cpu[name] * 100:18.3f}   " + " ".join(f"{c.rss_mib:7.1f}" for c in cost))
    peers = ["WattAMeter", "Zeus"]
    memory_ratio = costs["joulekit"][-1].rss_mib / min(costs[peer][-1].rss_mib for peer in peers)
    cpu_ratio = cpu["joulekit"] / min(cpu[peer] for peer in peers)
    print(f"joulekit against the lighter peer: CPU {cpu_ratio:.2f}, memory {memory_ratio:.2f}")


def main(build: Path, seconds: float) -> None:
    joulekit = str(build / "joulekit")
    os.environ |= {"LD_LIBRARY_PATH": str(build / "standin"), "JOULEKIT_READ_ONLY": "1"}
    job = ["--require", "gpu", "--", "sleep", "infinity"]
    wattameter = str(Path(sys.executable).with_name("wattameter"))
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        times = start_up_ms(joulekit)
        print(f"run -- true: median {statistics.median(times):.1f} ms, slowest {max(times):.1f} ms")
        commands = {
            "joulekit": [joulekit, "run", *job],
            "WattAMeter": [wattameter, "--tracker", "0.1,nvml-power"],
            "Zeus": [sys.executable, "-c", ZEUS],
        }
        costs = watch(commands, seconds)
        costs |= watch({"joulekit at 1000 Hz": [joulekit, "run", "--rate", "1000", *job]}, seconds)
    report(costs, seconds)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), float(sys.argv[2]) if len(sys.argv) > 2 else 120)
