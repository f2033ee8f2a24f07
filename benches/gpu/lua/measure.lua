-- Times each workload of the file that it is given. The flags say how.
local workloads, arrange = require "workloads"(arg[1])

bench.register("time", workloads, function(state)
  state:exec(arrange(state.axes.Workload))
end)

gpu.synchronize()
local start = timer.now()
bench.run_all_benchmarks()
print(("measuring took %f s"):format(timer.now() - start))
