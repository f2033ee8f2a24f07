-- moonwarp's side of peers.py: prints the median of a spin of each argument's nanoseconds.
local file = gpu.device().kind == "gpu" and "spin.ptx" or "../../src/cli/selftest.cu"
local spin = gpu.kernel { file = file, name = "selftest_spin" }

---@param nanoseconds integer
local function launch(nanoseconds)
  spin:launch({ grid = 1, block = 1 }, nanoseconds)
end

launch(0)
gpu.synchronize()

local durations = {}
for i, word in ipairs(arg) do
  durations[i] = tonumber(word)
end
bench.register("spin", bench.axis.int64("Nanoseconds", durations), function(state)
  state:exec(function()
    launch(state:get_int64 "Nanoseconds")
  end)
end)

local start, medians = timer.now(), {}
for i, row in ipairs(bench.run_all_benchmarks { "-q" }) do
  medians[i] = assert(row.median, row.reason)
end
print(require("moonwarp.json").encode { medians = medians, seconds = timer.now() - start })
