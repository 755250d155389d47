"""Input past a stated limit is refused by name, and input within it is read."""

import gzip

import pytest
from made_up import matrix

HEADER = "time_s,power_w\n"
PAST_LIMIT = {
    "4 MiB": lambda: gzip.compress(f"{HEADER}0,{'1' * (5 << 20)}\n".encode(), 1),
    "16384 columns": lambda: HEADER.strip() + ",x" * 16384 + "\n0,1\n",
    "16384 devices": lambda: (
        "time_s,gpu_id,power_w\n" + "".join(f"0,{gpu},5\n" for gpu in range(16385))
    ),
    "64 levels": lambda: '{"resultType": "matrix", "result": ' + "[" * 100000,
    "256 labels": lambda: matrix(({f"label{i}": "x" for i in range(257)}, [(1, 1)])),
}


@pytest.mark.parametrize("limit", PAST_LIMIT)
def test_past_a_limit(joulekit, limit):
    message = joulekit.refusal("analyze", joulekit.write("log", PAST_LIMIT[limit]()))
    assert "log: line " in message
    assert f"limit of {limit}" in message


def test_stray_quote_does_not_swallow_the_log(joulekit):
    log = joulekit.write("log", f'{HEADER}0,5\n1,"5\n' + "2,5\n" * 100)
    assert "line 3: a quote is never closed" in joulekit.refusal("analyze", log)


def test_column_for_each_of_many_gpus(joulekit):
    header = "time_s" + "".join(f",gpu{gpu}_w" for gpu in range(2000))
    log = joulekit.write("log", f"{header}\n0{',100' * 2000}\n10{',100' * 2000}\n")
    assert joulekit.analyze(log)["energy_j"] == 2000 * 1000
