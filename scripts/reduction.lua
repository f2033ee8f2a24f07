-- Summing with one atomic per element, beside one per block.
local device = gpu.get_device_properties()

local naive = gpu.kernel { file = "kernels/sum.cu", name = "sum::naive<int>" }
local shuffled = gpu.kernel { file = "kernels/sum.cu", name = "sum::shuffled<int, 256>" }

bench.register {
  "reduction",
  bench.axis.power_of_two("N", device.kind == "gpu" and { 20, 26 } or { 18 }),
  bench.axis.string("Kernel", { "naive", "shuffled" }),
  bench.baseline("Kernel", "naive"),
  function(state)
    local n = state.axes.N
    local input = gpu.buffer("i32", n, { min = -20, max = 30 })
    local total = gpu.buffer("i32", 1, { fill = 0 })

    state:restore(total) -- The kernels add to it.
    state:expect(total, input:sum())
    state:add_element_count(n)
    state:add_global_memory_reads(4 * n)

    -- The threads of `shuffled` stride over the input, so it needs only enough to fill the device.
    local kernel, grid = naive, gpu.cdiv(n, 256)
    if state.axes.Kernel == "shuffled" then
      kernel, grid = shuffled, math.min(grid, 8 * device.multi_processor_count)
    end
    state:exec(function()
      kernel:launch({ grid = grid, block = 256 }, input, total, n)
    end)
  end,
}
