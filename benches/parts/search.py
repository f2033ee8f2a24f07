"""The search, on tuning spaces that were measured in full on real GPUs, and on a very large one.

MOONWARP_TUNING names a folder with spaces/NAME.csv.gz and samples/NAME.csv.gz. docs/performance.md
says what they hold, and where ours come from.
"""

import csv
import gzip
import json
import os
import statistics
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import MOONWARP, PRINT_PEAK_KIB, PROJECT, Bench, Figure

SEEDS = 20
TARGETS = {50: 0.90, 100: 0.965, 200: 0.99}

# A space is a table from a configuration's key to its mean time and its samples, or to `false`.
SPACE = """
local json = require "moonwarp.json"
local space = json.decode(io.open("space.json"):read("a"))
local names, axes = space.names, {}
for at, name in ipairs(names) do axes[at] = bench.axis.int64(name, space.values[at]) end
local function entry(point)
  local key = {}
  for at, name in ipairs(names) do key[at] = point[name] end
  return space.entries[table.concat(key, ",")]
end
local where = bench.where(function(point) return entry(point) ~= nil end)
local function search(seed, budget, cost)
  local function objective(point) return entry(point) and cost(entry(point)) or nil end
  return bench.search { budget = budget, seed = seed, objective, where, table.unpack(axes) }
end
"""

# For each seed, it prints each trial's time.
EXACT = f"""{SPACE}
for seed = 1, tonumber(arg[1]) do
  local _, trials = search(seed, tonumber(arg[2]), function(known) return known.mean end)
  for at, trial in ipairs(trials) do trials[at] = trial.cost or 1e300 end
  print(json.encode(trials))
end
"""

# Each evaluation is one raw sample. It prints the true time of what seemed best.
NOISY = f"""{SPACE}
for seed = 1, {SEEDS} do
  math.randomseed(seed)
  local best = search(seed, 100, function(known) return known.samples[math.random(#known.samples)] end)
  print(entry(best.axes).mean)
end
"""

# `tune` itself, which chooses a batch ahead, on a stand-in GPU whose kernel takes each table's time.
TUNED = f"""{SPACE}
local spin = gpu.kernel {{ file = "{PROJECT}/tests/standin/kernels.cu", name = "spin" }}
for seed = 1, {SEEDS} do
  math.randomseed(seed)
  bench.register("seed" .. seed, where, bench.tune(names), bench.option.budget(100), bench.option.seed(seed),
    function(state)
      local known = entry(state.axes)
      if not known then return state:skip "it failed" end
      state:exec(function()
        spin:launch({{ grid = 1, block = 1 }}, known.samples[math.random(#known.samples)])
      end)
    end, table.unpack(axes))
end
for _, row in ipairs(bench.run_all_benchmarks {{ "-q", "--no-batch", "--target-samples", "10" }}) do
  if row.best then print(entry(row.axes).mean) end
end
"""

VAST = f"""
local axes, values = {{}}, {{ 1, 2, 3, 4, 5, 6, 7, 8, 9, 10 }}
for at = 1, 12 do axes[at] = bench.axis.int64("A" .. at, values) end
local function cost(point)
  local sum = 1
  for at = 1, 12 do sum = sum + (point["A" .. at] - at % 7 - 2) ^ 2 end
  return sum
end
local where = bench.where(function(point) return point.A1 * point.A2 <= 24 and (point.A3 + point.A4) % 3 == 2 end)
bench.search {{ budget = 400, cost, where, table.unpack(axes) }}
{PRINT_PEAK_KIB}
"""


def rows_of(path: Path) -> list[list[str]]:
    with gzip.open(path, "rt") as file:
        return list(csv.reader(file))


def write_space(bench: Bench, path: Path) -> float:
    """Returns the optimum."""
    (header, *rows), samples = (
        rows_of(path),
        rows_of(path.parent.parent / "samples" / path.name)[1:],
    )
    count = header.index("time_ms")
    entries: dict[str, Any] = {}
    for row, raw in zip(rows, samples, strict=True):
        has_time = not row[count].endswith("failed")
        known = has_time and {"mean": float(row[count]), "samples": [int(it) for it in raw if it]}
        entries[",".join(row[:count])] = known
    values = [sorted({int(row[at]) for row in rows}) for at in range(count)]
    space = {"names": header[:count], "values": values, "entries": entries}
    bench.write("space.json", json.dumps(space))
    return min(float(known["mean"]) for known in entries.values() if known)


def real_spaces(bench: Bench, folder: Path) -> Iterator[Figure]:
    exact, noisy = bench.write("exact.lua", EXACT), bench.write("noisy.lua", NOISY)
    tuned, standin = bench.write("tuned.lua", TUNED), bench.standin("realtime=0")
    shares: dict[int | Path, list[float]] = defaultdict(list)
    choosing = []
    for path in sorted(folder.glob("spaces/*.csv.gz")):
        optimum = write_space(bench, path)
        for line in bench.run(MOONWARP, exact, "--", str(SEEDS), "200").stdout.splitlines():
            for budget in TARGETS:
                shares[budget].append(optimum / min(json.loads(line)[:budget]))
        for script in (noisy, tuned):
            times = bench.run(MOONWARP, script, env=standin).stdout.split()
            shares[script] += [optimum / float(time) for time in times]
        loading = bench.run(MOONWARP, exact, "--", "0", "400").seconds
        choosing.append((bench.run(MOONWARP, exact, "--", "1", "400").seconds - loading) / 400)
    for budget, target in TARGETS.items():
        name = f"real spaces: share of the optimum after {budget}"
        yield Figure(name, statistics.mean(shares[budget]), "", at_least=target)
    name = "real spaces: after 100 of one raw sample each"
    yield Figure(name, statistics.mean(shares[noisy]), "", at_least=0.95)
    name = "real spaces: `tune` with a budget of 100, on the stand-in"
    yield Figure(name, statistics.mean(shares[tuned]), "", at_least=0.95)
    name = "choosing a candidate, mean of 400, in the slowest space"
    yield Figure(name, max(choosing) * 1e3, "ms", at_most=10)


def measure(bench: Bench) -> Iterator[Figure]:
    if folder := os.environ.get("MOONWARP_TUNING"):
        yield from real_spaces(bench, Path(folder))
    else:
        yield Figure("real spaces: set MOONWARP_TUNING", None, "")
    run = bench.run(MOONWARP, bench.write("vast.lua", VAST))
    yield Figure("10^12 points: choosing a candidate", run.seconds / 400 * 1e3, "ms", at_most=10)
    yield Figure("10^12 points: peak memory", float(run.stdout) / 1024, "MiB", at_most=200)
