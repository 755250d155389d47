"""Made-up loads, written as logs."""

import numpy as np


def write_load(joulekit, time_s, power_w, name="load.csv", column="gpu_power_w"):
    rows = "".join(f"{t:.6f},{p:.6f}\n" for t, p in zip(time_s, power_w, strict=True))
    return joulekit.write(name, f"time_s,{column}\n{rows}")


def write_devices(joulekit, rows, name="devices.csv"):
    """Each row is a time in milliseconds, a device and its power."""
    lines = "".join(f"{t / 1000:.3f},{device},{p}\n" for t, device, p in rows)
    return joulekit.write(name, f"time_s,device,power_w\n{lines}")


def square_wave(time_s, period_s, low_w=100.0, high_w=600.0, duty=0.5):
    return np.where(time_s % period_s < duty * period_s, high_w, low_w)
