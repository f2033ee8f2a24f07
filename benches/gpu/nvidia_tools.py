"""How Nsight Compute and Compute Sanitizer are started, and how the first is read."""

import csv

METRIC = "gpu__time_duration.sum"
# By default it would lock the card's clocks.
NCU = ["ncu", "--clock-control", "none", "--target-processes", "all"]
NCU += ["--metrics", METRIC, "--csv", "--page", "raw", "--print-units", "base"]
MEMCHECK = ["compute-sanitizer", "--tool", "memcheck", "--target-processes", "all"]


def kernel_times(printed: str) -> list[float]:
    """In microseconds, in the order of the launches."""
    rows = csv.DictReader(line for line in printed.splitlines() if line.startswith('"'))
    # The row of units has no ID.
    return [float(row[METRIC].replace(",", "")) / 1e3 for row in rows if row["ID"]]
