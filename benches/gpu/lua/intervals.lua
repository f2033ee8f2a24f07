-- Measures the workloads many times over, between two long series of each.
local workloads, arrange = require "workloads"(arg[1])
local seconds_of_trials = tonumber(arg[2])
local MAX_TRIALS, MAX_REFERENCE_SAMPLES = 200, 100000

local function sweep(name, ...)
  local function time(state)
    state:exec(arrange(state.axes.Workload), { batched = false })
  end
  bench.register(name, workloads, time, ...)
  bench.run_all_benchmarks()
end

local function reference(name)
  local count = bench.option.criterion_param_int64("target-samples", MAX_REFERENCE_SAMPLES)
  sweep(name, count, bench.option.timeout(seconds_of_trials / 12))
end

reference "before"
for _, rounds in ipairs { 1, 5 } do
  local give_up = timer.now() + seconds_of_trials
  for trial = 1, MAX_TRIALS do
    sweep(("rounds-%d trial-%d"):format(rounds, trial), bench.option.rounds(rounds))
    if timer.now() > give_up then break end
  end
end
reference "after"
