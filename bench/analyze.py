"""A day of 8 GPUs at 10 Hz as nvidia-smi CSV: joulekit's whole summary, against the energy alone
from DuckDB and Polars.

Usage: analyze.py BUILD FOLDER. The logs are made up, written to FOLDER (4 GB) and removed. The
peers are timed after their imports and given the schema; joulekit is timed as a whole process.
"""

import json
import math
import multiprocessing
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import numpy as np

GPUS = 8
RATE_HZ = 10
ROUNDS = 5
FIRST_DAY = date(2026, 1, 5)
HEADER = b"timestamp, index, power.draw [W], utilization.gpu [%], memory.used [MiB]\n"


@dataclass
class Result:
    seconds: float
    peak_mib: float
    energy_j: float


def one_day() -> bytes:
    """Training steps with noise. Each GPU has its own times, and the rows vary in width."""
    random = np.random.default_rng(1)
    ticks = np.repeat(np.arange(86400 * RATE_HZ), GPUS)
    gpus = np.tile(np.arange(GPUS), 86400 * RATE_HZ)
    milliseconds = ticks * (1000 // RATE_HZ) + gpus * 3 + random.integers(0, 3, len(ticks))
    busy = ticks % 105 < 85
    watts = np.where(busy, 640, 130) + random.normal(0, 18, len(ticks))
    use = np.where(
        busy, random.choice([100, 99], len(ticks), p=[0.8, 0.2]), random.integers(0, 40, len(ticks))
    )
    columns = milliseconds.tolist(), gpus.tolist(), watts.tolist(), use.tolist()
    day = FIRST_DAY.strftime("%Y/%m/%d")
    return "".join(
        f"{day} {ms // 3600000:02}:{ms // 60000 % 60:02}:{ms // 1000 % 60:02}.{ms % 1000:03}, "
        f"{gpu}, {power:.2f} W, {percent} %, 71234 MiB\n"
        for ms, gpu, power, percent in zip(*columns, strict=True)
    ).encode()


def write_log(path: Path, rows: bytes, days: int) -> None:
    def spelled(day: int) -> bytes:
        return (FIRST_DAY + timedelta(days=day)).strftime("%Y/%m/%d").encode()

    with path.open("wb") as file:
        file.write(HEADER)
        for day in range(days):
            file.write(rows.replace(spelled(0), spelled(day)))
    subprocess.run(["sync", path], check=True)


def own_peak_mib() -> float:
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def with_duckdb(path: Path) -> Result:
    import duckdb

    query = """
        SELECT sum((watts + watts_before) * (ms - ms_before)) / 2000 FROM (
            SELECT ms, watts, lag(ms) OVER w AS ms_before, lag(watts) OVER w AS watts_before
            FROM (
                SELECT epoch_ms(t) AS ms, gpu, p[2:-3]::DOUBLE AS watts
                FROM read_csv(?, header = true, auto_detect = false, quote = '',
                    timestampformat = '%Y/%m/%d %H:%M:%S.%g',
                    columns = {t: 'TIMESTAMP', gpu: 'UTINYINT', p: 'VARCHAR', u: 'VARCHAR',
                               m: 'VARCHAR'}))
            WINDOW w AS (PARTITION BY gpu ORDER BY ms))"""
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    start = time.perf_counter()
    energy_j = connection.execute(query, [str(path)]).fetchall()[0][0]
    return Result(time.perf_counter() - start, own_peak_mib(), energy_j)


def with_polars(path: Path) -> Result:
    import polars as pl

    schema = {"t": pl.String, "gpu": pl.UInt8, "p": pl.String, "u": pl.String, "m": pl.String}
    ms = pl.col("t").str.to_datetime("%Y/%m/%d %H:%M:%S%.3f", time_unit="ms", cache=False)
    watts = pl.col("p")
    start = time.perf_counter()
    by_gpu = (
        pl.scan_csv(path, has_header=False, skip_rows=1, schema=schema, quote_char=None)
        .select(ms.dt.epoch("ms"), "gpu", watts.str.strip_chars(" W").cast(pl.Float64))
        .group_by("gpu")
        .agg(((watts + watts.shift()) * pl.col("t").diff()).sum() / 2000)
        .collect(engine="streaming")
    )
    return Result(time.perf_counter() - start, own_peak_mib(), by_gpu["p"].sum())


def in_new_process(peer: Callable[[Path], Result], path: Path) -> Result:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(peer, path).result()


def with_joulekit(joulekit: Path, path: Path) -> Result:
    # GNU time reports the peak of joulekit alone; wait4() here would include this process's.
    command: list[str | Path] = ["time", "-f", "%M", joulekit, "analyze", "--json", path]
    start = time.perf_counter()
    done = subprocess.run(command, check=True, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    return Result(seconds, int(done.stderr) / 1024, json.loads(done.stdout)["energy_j"])


def best_of(results: list[Result]) -> Result:
    peak_mib = max(result.peak_mib for result in results)
    return Result(min(result.seconds for result in results), peak_mib, results[0].energy_j)


def compare(joulekit: Path, day: Path, ten_days: Path) -> None:
    runners: dict[str, Callable[[], Result]] = {
        "joulekit": lambda: with_joulekit(joulekit, day),
        "DuckDB": lambda: in_new_process(with_duckdb, day),
        "Polars": lambda: in_new_process(with_polars, day),
        "joulekit, ten days": lambda: with_joulekit(joulekit, ten_days),
    }
    rounds = [{name: run() for name, run in runners.items()} for _ in range(ROUNDS)]
    best = {name: best_of([results[name] for results in rounds]) for name in runners}
    print(f"{day.stat().st_size / 1e6:.0f} MB a day; the best of {ROUNDS}")
    for name, result in best.items():
        print(
            f"{name:20}{result.seconds:8.3f} s{result.peak_mib:8.1f} MiB{result.energy_j:16.0f} J"
        )
    ours, peers = best["joulekit"], [best["DuckDB"], best["Polars"]]
    if not all(math.isclose(peer.energy_j, ours.energy_j, rel_tol=1e-9) for peer in peers):
        sys.exit("the energies differ")
    print(
        f"{min(peer.seconds for peer in peers) / ours.seconds:.1f} times as fast as the faster peer"
    )
    print(f"ten days take {best['joulekit, ten days'].seconds / ours.seconds:.1f} times as long")


def main(build: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    logs = {folder / "one-day.csv": 1, folder / "ten-days.csv": 10}
    rows = one_day()
    try:
        for path, days in logs.items():
            write_log(path, rows, days)
        compare(build / "joulekit", *logs)
    finally:
        for path in logs:
            path.unlink(missing_ok=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
