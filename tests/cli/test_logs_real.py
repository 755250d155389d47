"""Real logs, against the reference answers that come with them."""

import csv

import pytest
from support import SHARED, by_id, counted, warned

TRACES = SHARED / "traces"
MLPERF = TRACES / "mlperf-training"
GPT3 = MLPERF / "gpt3-64node/result_5848-240517221859825376616_2"
KWH = 3.6e6


def reference_rows():
    if not TRACES.is_dir():
        return []
    with (TRACES / "expected.tsv").open() as file:
        return list(csv.DictReader(file, delimiter="\t"))


ROWS = reference_rows()
TRACE_ROWS = [row for row in ROWS if "not a trace" not in row["note"]]
RUN_ROWS = [row for row in ROWS if row["dialect"] in ("run-table", "zeus-monitor")]

pytestmark = pytest.mark.usefixtures("shared")


def interval_for(row):
    if "no time column" not in row["note"]:
        return []
    return ["--interval", "50ms" if row["dialect"] == "dcgmi-dmon" else "1s"]


@pytest.mark.parametrize("row", TRACE_ROWS, ids=lambda row: row["file"])
def test_trace_matches_its_reference(joulekit, row):
    paths = sorted(TRACES.glob(row["file"]))
    result = joulekit.analyze("--max-gap", "inf", *interval_for(row), *paths)
    assert result["integrated_j"] == pytest.approx(float(row["energy_j"]), rel=1e-3)
    assert result["duration_s"] == pytest.approx(float(row["duration_s"]), rel=1e-3)
    assert len(counted(result)) == int(row["devices"])
    assert row["dialect"].startswith(result["inputs"][0]["dialect"])
    if row["peak_w"]:
        assert result["peak_w"] == pytest.approx(float(row["peak_w"]), rel=1e-3)


@pytest.mark.parametrize("row", [r for r in RUN_ROWS if r["energy_j"]], ids=lambda row: row["file"])
def test_table_of_runs_is_totalled(joulekit, row):
    result = joulekit.analyze(TRACES / row["file"])
    assert result["energy_j"] == pytest.approx(float(row["energy_j"]), rel=1e-3)
    assert result["duration_s"] == pytest.approx(float(row["duration_s"]), rel=1e-3)


def test_codecarbon_run_with_negative_energy_is_left_out(joulekit):
    path = TRACES / "dgx1-wattmeter/codecarbon-emissions.csv"
    with path.open() as file:
        totals_kwh = [float(row["energy_consumed"]) for row in csv.DictReader(file)]
    result = joulekit.analyze(path)
    assert result["energy_j"] == pytest.approx(sum(x for x in totals_kwh if x > 0) * KWH)
    assert warned(result, "negative", "line 2")


def test_gpt3_folder_gives_the_published_energy(joulekit):
    result = joulekit.analyze(GPT3, "--mlperf-result", f"{GPT3}.result.txt.gz")
    assert result["energy_j"] == pytest.approx(415.22 * KWH, rel=1e-3)
    assert result["boundary"] == "node"
    assert len(by_id(result)) == 64
    assert warned(result, "sw_0.txt", "left out")
    assert warned(result, "total_power.txt", "left out")
    assert not warned(result, "--sum")


def test_result_log_cuts_a_power_log_that_outlasts_the_run(joulekit):
    run = MLPERF / "llama2-lora-1node/result_4951-240509201759121728742_1"
    result = joulekit.analyze(f"{run}.power.txt.gz", "--mlperf-result", f"{run}.result.txt.gz")
    assert result["energy_j"] == pytest.approx(12114664, rel=1e-6)
    assert result["duration_s"] == pytest.approx(1694.520)


def test_scored_window_of_an_inference_run(joulekit):
    result = joulekit.analyze(
        TRACES / "mlperf-inference/h200x8-llama2-70b-offline.spl.txt.gz",
        *("--from", "07-17-2024 09:52:23.554", "--to", "10:44:20.289"),
    )
    assert result["mean_w"] == pytest.approx(6152.98, rel=1e-3)


def test_dropping_failed_polls(joulekit):
    path = TRACES / "redfish/two-nodes.csv.gz"
    result = joulekit.analyze(path, "--drop-zeros", "--max-gap", "inf")
    assert result["energy_j"] == pytest.approx(499551050.5, rel=1e-6)


def test_training_log_is_no_power_log(joulekit):
    assert "result.txt.gz" in joulekit.refusal("analyze", f"{GPT3}.result.txt.gz")
