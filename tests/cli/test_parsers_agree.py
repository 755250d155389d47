"""Large tables take quicker paths. Each must give what the general reader gives."""

import random
from datetime import datetime, timedelta

import pytest
from pytest import approx

ROWS = 48_000
START = datetime(2025, 10, 26, 2, 52)


def smi(row, draw, gpus=8):
    time = START + timedelta(milliseconds=row // gpus * 100 + row % gpus * 3)
    stamp = f"{time:%Y/%m/%d %H:%M:%S.%f}"[:-3]
    return f"{stamp}, {row % gpus}, {draw.uniform(5, 1200):.2f} W, {draw.randrange(101)} %"


def without_index(row, draw):
    stamp, _, power, use = smi(row, draw, 4).split(",")
    return f"{stamp},{power},{use}"


def clock_set_back(row, draw):
    return smi(row, draw).replace(" 03:", " 02:")


def now_and_then(change):
    return lambda row, draw: change(smi(row, draw)) if row % 9973 == 9000 else smi(row, draw)


def with_power(text):
    return now_and_then(lambda line: ",".join([*line.split(",")[:2], text, " 5 %"]))


SMI = "timestamp, index, power.draw [W], utilization.gpu [%]"
TABLES = {
    "nvidia-smi": (SMI, smi),
    "crlf": (SMI + "\r", lambda row, draw: smi(row, draw) + "\r"),
    "semicolons": (
        SMI.replace(",", ";"),
        lambda row, draw: smi(row, draw).replace(",", ";").replace(".", ","),
    ),
    "long rows": (
        SMI + ", name",
        lambda row, draw: smi(row, draw) + ", NVIDIA H100 80GB HBM3" + "x" * (row % 3 * 30),
    ),
    "in turn": (SMI.replace(" index,", ""), without_index),
    "clock set back": (SMI, clock_set_back),
    "missing": (SMI, with_power(" [N/A]")),
    "garbled": (SMI, with_power(" x45.00 W")),
    "zero": (SMI, with_power(" 0.00 W")),
    "negative": (SMI, with_power(" -5.00 W")),
    "impossible": (SMI, with_power(" 65535.00 W")),
    "another unit": (SMI, with_power(" 0.45 kW")),
    "exponent": (SMI, with_power(" 4.5e2 W")),
    "quoted break": (SMI, now_and_then(lambda line: line.rsplit(",", 1)[0] + ', "a\nb"')),
    "header again": (SMI, now_and_then(lambda line: f"{SMI}\n\n{line}")),
    "delimiter in quotes": (SMI, now_and_then(lambda line: line.rsplit(",", 1)[0] + ', "a,b"')),
    "lone cr": (SMI, now_and_then(lambda line: f"{line}\rjunk")),
    "power last": (
        SMI.rsplit(",", 1)[0] + "\r",
        lambda row, draw: smi(row, draw).rsplit(",", 1)[0] + "\r",
    ),
    "power far in": (
        "note," + SMI,
        lambda row, draw: "x" * (40 + row % 2 * 20) + "," + smi(row, draw),
    ),
    "short row": (SMI, now_and_then(lambda line: line[:30])),
    "repeated row": (SMI, now_and_then(lambda line: f"{line}\n{line}")),
    "late row": (SMI, now_and_then(lambda line: line.replace(":5", ":4", 1))),
    "second 61": (SMI, now_and_then(lambda line: f"{line[:17]}61{line[19:]}")),
    "new device": (SMI, now_and_then(lambda line: line[:24] + " 12" + line[26:])),
    "spaces differ": (SMI, now_and_then(lambda line: line[:24] + line[25:])),
    "epoch": (
        "gpu_id,power_w,time_unix_s",
        lambda row, draw: (
            f"{row % 4},{draw.uniform(50, 700):.1f},{1775299990 + row // 4 / 8}" + " " * 9
        ),
    ),
    "one device": (
        "timestamp,power_mw,note",
        lambda row, draw: (
            f"{START + timedelta(seconds=row / 7):%Y-%m-%dT%H:%M:%S.%f}+02:00,"
            f"{draw.randrange(9000, 700000)},"
        ),
    ),
    "counter and phase": (
        "timestamp,phase,host,gpu,power_w,energy_mj",
        lambda row, draw: (
            f"{1775333003000 + row // 4 * 100},step{row // 20000},node{row % 2},{row % 4 // 2},"
            f"{400 + draw.random()},{10**12 + row // 4 * 40050}"
        ),
    ),
    "wide": (
        "time_s,gpu0_w,gpu1_w,total_w",
        lambda row, draw: (
            f"{row / 4},{(first := draw.uniform(50, 99))},"
            f"{'' if row % 999 == 0 else 70},{first + 70}"
        ),
    ),
}


def leaves(value, path=""):
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, f"{path}/{key}")
    else:
        yield path, value


def write_table(joulekit, header, make_row):
    draw = random.Random(1)
    path = joulekit.write(
        "log.csv", "\n".join([header, *(make_row(row, draw) for row in range(ROWS)), ""])
    )
    assert path.stat().st_size > 1_300_000, "too small for the quick paths"
    return path


@pytest.mark.parametrize("name", TABLES)
def test_every_path_gives_the_same_result(joulekit, name):
    path = write_table(joulekit, *TABLES[name])
    general = joulekit.analyze(path, env={"JOULEKIT_PARSER": "general"})
    keys = ["energy_j", "integrated_j", "peak_w", "samples", "duration_s", "coverage", "start_time"]
    keys += ["devices", "inputs", "warnings", "phases"]
    for parser in "portable", "best":
        quick = joulekit.analyze(path, env={"JOULEKIT_PARSER": parser})
        found = dict(leaves({key: quick[key] for key in keys}))
        for place, value in leaves({key: general[key] for key in keys}):
            # Sums are grouped differently, and the median step of a long run is sampled.
            tolerance = 0.01 if place.endswith("sample_period_s") else 1e-9
            expected = approx(value, rel=tolerance) if isinstance(value, float) else value
            assert found.pop(place) == expected, (parser, place)
        assert not found


def test_a_bad_row_deep_in_a_file_has_its_line_number(joulekit):
    path = write_table(
        joulekit, SMI, lambda row, draw: smi(row, draw) + (", 7" if row == 40_000 else "")
    )
    assert "line 40002:" in joulekit.refusal("analyze", path)
