"""Made-up logs in each tool's format. None is a capture, and every value is invented."""

import json
from datetime import UTC, datetime

START = 1712297839  # 2024-04-05T06:17:19Z
# Two devices, read four times, 10 s apart.
WATTS = [(100, 50), (200, 70), (300, 60), (200, 50)]
FIRST_J, BOTH_J = 6500, 8300


def stamp(seconds, form="%Y-%m-%d %H:%M:%S"):
    return datetime.fromtimestamp(seconds, UTC).strftime(form)


def each_time(write, form=None):
    """Joins write(time, watts) over the readings; the time is in seconds unless `form` is given."""
    times = (START + 10 * i for i in range(len(WATTS)))
    return "".join(
        write(stamp(time, form) if form else time, watts)
        for time, watts in zip(times, WATTS, strict=True)
    )


def each_gpu(write, form=None):
    return each_time(
        lambda time, watts: "".join(write(time, gpu, power) for gpu, power in enumerate(watts)),
        form,
    )


def mllog(key, seconds, value=None):
    event = {"namespace": "", "time_ms": seconds * 1000, "key": key, "value": value}
    return f":::MLLOG {json.dumps(event | {'metadata': {'key': 'other', 'value': 1}})}\n"


def matrix(*series):
    """A Prometheus answer, from (labels, [(time, value), ...])."""
    result = [
        {"metric": labels, "values": [[time, str(value)] for time, value in points]}
        for labels, points in series
    ]
    return json.dumps({"status": "success", "data": {"resultType": "matrix", "result": result}})


def points(gpu):
    return [(START + 10 * i, watts[gpu]) for i, watts in enumerate(WATTS)]


def dcgm(gpu, **more):
    name = "DCGM_FI_DEV_POWER_USAGE"
    return {"__name__": name, "Hostname": "n1", "UUID": f"GPU-{gpu}", "gpu": str(gpu)} | more


def smi_table(date, watts):
    gpus = "".join(
        f"|   {gpu}  NVIDIA X100        On  |   00000000:0{gpu}:00.0 Off |           0 |\n"
        f"| N/A   40C    P0  {power}W /  400W |    9MiB /  4096MiB |  5% Default |\n"
        for gpu, power in enumerate(watts)
    )
    return (
        f"{date}   \n+------+\n| NVIDIA-SMI 550.1   Driver Version: 550.1 |\n"
        f"| Fan  Temp  Perf  Pwr:Usage/Cap | Memory-Usage | GPU-Util |\n{gpus}"
        "|  0    1   0   0  |   13MiB / 40192MiB  | 42   0 |\n"
        "|    1   N/A  N/A   77   C   python a:b   9MiB |\n"
    )


def smi_query(date, watts):
    gpus = "".join(
        f"GPU 00000000:0{gpu}:00.0\n    GPU Power Readings\n"
        f"        Average Power Draw       : {power}.00 W\n"
        f"        Current Power Limit      : 400.00 W\n"
        "    Power Samples\n        Avg                      : 77.00 W\n"
        "    GPU Memory Power Readings\n        Average Power Draw       : 20.00 W\n"
        "    Module Power Readings\n        Average Power Draw       : N/A\n\n"
        for gpu, power in enumerate(watts)
    )
    return f"\n======NVSMI LOG======\n\nTimestamp      : {date}\nAttached GPUs  : 2\n{gpus}"


def rocm(date, title, body):
    return (
        f"{date}\n\n==== ROCm System Management Interface ====\n==== {title} ====\n"
        f"{body}==== End of ROCm SMI Log ====\n"
    )


def rocm_listed(date, watts):
    body = "".join(
        f"GPU[{gpu}]\t\t: Average Graphics Package Power (W): {power}.0\n"
        f"GPU[{gpu}]\t\t: Max Graphics Package Power (W): 560.0\n"
        for gpu, power in enumerate(watts)
    )
    return rocm(date, "Power Consumption", body)


def rocm_concise(date, watts):
    body = "GPU  Temp   AvgPwr  SCLK    Fan  Perf  PwrCap  GPU%\n" + "".join(
        f"{gpu}    35.0c  {power}.0W  800Mhz  0%   auto  560.0W  0%\n"
        for gpu, power in enumerate(watts)
    )
    return rocm(date, "Concise Info", body)


def wandb(time, watts):
    metrics = {f"system.gpu.{gpu}.powerWatts": power for gpu, power in enumerate(watts)}
    others = {
        "system.gpu.process.0.powerWatts": watts[0],
        "system.gpu.0.enforcedPowerLimitWatts": 400,
        "system.gpu.0.powerPercent": float("nan"),
    }
    return json.dumps(metrics | others | {"_timestamp": time}) + "\n"


def grafana_column(gpu, job):
    return f'"DCGM_FI_DEV_POWER_USAGE{{UUID=""GPU-{gpu}"", gpu=""{gpu}"", hpc_job=""{job}""}}"'


CTIME, ISO = "%a %b %e %H:%M:%S %Y", "%Y-%m-%d %H:%M:%S"
TEGRA = "RAM 2000/6000MB (lfb 2x4MB) SWAP 0/3000MB (cached 0MB) CPU [9%@1100,off] GPU@38C"
WANDB_COLUMN = '"peak-run-3 - system/gpu.{}.powerWatts{}"'

# name: (dialect, boundary, energy in joules, text)
LOGS = {
    "mllog": ("mlperf-mllog", "node", FIRST_J,
        mllog("power_measurement_start", START)
        + each_time(lambda t, w: mllog("power_reading", t, w[0]))),
    "spl": ("spec-ptd-spl", "node", FIRST_J,
        each_time(lambda t, w: f"Time,{t}.000,Watts,{w[0]}.0,Volts,230,Ch1,Watts,9,PF,1\n",
                  "%m-%d-%Y %H:%M:%S")),
    "wandb": ("wandb-jsonl", "gpu", BOTH_J, each_time(wandb)),
    "wandb-csv": ("wandb-csv", "gpu", BOTH_J,
        '"Relative Time (Process)",'
        + ",".join(WANDB_COLUMN.format(gpu, end) for gpu in (0, 1) for end in ("", "__MAX"))
        + "\n" + each_time(lambda t, w: f'"{t - START}","{w[0]}","390","{w[1]}","380"\n')),
    "tegrastats": ("tegrastats", "module", FIRST_J,
        each_time(lambda t, w: f"{t} {TEGRA} VDD_IN {w[0]}000mW/1mW VDD_SOC 900mW/1mW\n",
                  "%m-%d-%Y %H:%M:%S")),
    "tegrastats-rails": ("tegrastats", "module", BOTH_J,
        each_time(lambda t, w: f"{t} {TEGRA} VDD_GPU_SOC {w[0]}000mW/1mW VIN_SYS_5V0 "
                  f"{w[1]}000mW/1mW VDDQ_VDD2_1V8AO 900mW/1mW\n", "%m-%d-%Y %H:%M:%S")),
    "smi-table": ("nvidia-smi-table", "gpu", BOTH_J, each_time(smi_table, CTIME)),
    "smi-query": ("nvidia-smi-query", "gpu", BOTH_J, each_time(smi_query, CTIME)),
    "smi-csv": ("nvidia-smi-csv", "gpu", BOTH_J,
        "timestamp, index, power.draw [W], power.limit [W]\n"
        + each_gpu(lambda t, gpu, w: f"{t}.000, {gpu}, {w}.00 W, 400.00 W\n", "%Y/%m/%d %H:%M:%S")),
    "dmon": ("nvidia-smi-dmon", "gpu", BOTH_J,
        "#Date Time gpu pwr gtemp\n#YYYYMMDD HH:MM:SS Idx W C\n"
        + each_gpu(lambda t, gpu, w: f" {t}   {gpu}  {w}   40\n", "%Y%m%d   %H:%M:%S")),
    "rocm-listed": ("rocm-smi", "gpu", BOTH_J, each_time(rocm_listed, "%a %b %e %T UTC %Y")),
    "rocm-concise": ("rocm-smi", "gpu", BOTH_J, each_time(rocm_concise)),
    "rocm-csv": ("rocm-smi-csv", "gpu", BOTH_J,
        "timestamp,device,Max Graphics Package Power (W),Average Graphics Package Power (W)\n"
        + each_gpu(lambda t, gpu, w: f"{t},card{gpu},560.0,{w}.0\n")),
    "prometheus": ("prometheus-matrix", "gpu", BOTH_J,
        matrix((dcgm(0), points(0)), (dcgm(1), points(1)))),
    "grafana": ("grafana-csv", "unknown", BOTH_J,
        '\ufeff"Time","alpha","beta"\r\n'
        + each_time(lambda t, w: f"{t},{w[0] / 1000} kW,{w[1]} W\r\n", ISO)),
    "grafana-labels": ("grafana-csv", "gpu", BOTH_J,
        f'"Time",{grafana_column(0, 7)},{grafana_column(0, 8)},{grafana_column(1, 7)}\n'
        + each_time(lambda t, w: f"{t}000,{w[0]},{w[0]},{w[1]}\n")),
    "spaces": ("space-separated", "unknown", FIRST_J,
        "timestamp power_watts gpu_util% memory_gb workload_type model_info\n"
        + each_time(lambda t, w: f"{t} {w[0]}.0 95 40.5 training Llama 2 70B\n", ISO)),
    "codecarbon": ("codecarbon", "gpu+cpu", 3.6e6,
        "timestamp,run_id,duration,emissions,gpu_power,cpu_energy,gpu_energy,energy_consumed\n"
        "2024-04-05T06:00:00,a,600,0.1,7,0.05,0.2,0.25\n"
        "2024-04-05T06:10:00,a,1200,0.1,7,0.1,0.4,0.5\n"
        "2024-04-05T07:00:00,b,900,0.1,7,-0.3,0.1,-0.2\n"
        "2024-04-05T08:00:00,c,900,0.1,7,0.1,0.4,0.5\n"),
    "zeus": ("zeus-monitor", "gpu", 1000,
        "start_time,window_name,elapsed_time,gpu0_energy,gpu1_energy\n"
        "50.0,epoch,2.0,100.0,200.0\n53.0,epoch,3.0,300.0,400.0\n"),
}  # fmt: skip
