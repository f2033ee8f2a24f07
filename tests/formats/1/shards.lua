local spin = gpu.kernel { source = "__global__ void spin(long long nanoseconds) {}" }

bench.register {
  "spin",
  bench.option.rounds(2),
  bench.option.criterion_param_int64("target-samples", 10),
  bench.axis.int64("Nanoseconds", { 20000, 40000, 80000 }),
  function(state)
    io.open("ran", "w"):close()
    state:add_global_memory_reads(1000000)
    state:exec(function()
      spin:launch({ grid = 1, block = 1 }, state.axes.Nanoseconds)
    end)
  end,
}
