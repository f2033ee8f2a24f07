-- Searches a tiled matrix product's seven parameters, trying 100 of its configurations.
--   moonwarp scripts/search/matmul.lua --html matmul.html --winners best.h
local naive = gpu.kernel { file = "../kernels/matmul.cu", name = "matmul_naive<double>" }
local n = gpu.get_device_properties().kind == "gpu" and 4096 or 250
local sides = { 16, 32, 48, 64, 96, 128 }
local a, b, truth

---@param axes Axes
---@return integer
local function threads(axes)
  return (axes.BM // axes.TM) * (axes.BN // axes.TN)
end

bench.register {
  "matmul",
  bench.axis.int64("BM", sides),
  bench.axis.int64("BN", sides),
  bench.axis.int64("BK", { 8, 16, 32 }),
  bench.axis.int64("TM", { 1, 2, 4, 8 }),
  bench.axis.int64("TN", { 1, 2, 4, 8 }),
  bench.axis.int64("UNROLL", { 1, 4, 8 }),
  bench.axis.int64("PAD", { 0, 1 }),
  bench.where(function(axes)
    return threads(axes) >= 32 and threads(axes) <= 1024
  end),
  bench.tune("BM", "BN", "BK", "TM", "TN", "UNROLL", "PAD"),
  bench.option.budget(100),
  bench.setup(function()
    a, b, truth =
      gpu.buffer("f32", { n, n }), gpu.buffer("f32", { n, n }), gpu.buffer("f32", { n, n })
    naive:launch(
      { grid = { gpu.cdiv(n, 16), gpu.cdiv(n, 16) }, block = { 16, 16 } },
      truth,
      a,
      b,
      n
    )
  end),
  bench.prepare(function(axes)
    return gpu.kernel { file = "../kernels/matmul_tunable.cu", defines = axes }
  end),
  function(state, matmul)
    local axes, c = state.axes, gpu.buffer("f32", { n, n })
    local shape = { grid = { gpu.cdiv(n, axes.BN), gpu.cdiv(n, axes.BM) }, block = threads(axes) }
    state:expect(c, truth)
    state:add_flops(2 * n ^ 3)
    state:add_global_memory_reads(2 * 4 * n * n)
    state:add_global_memory_writes(4 * n * n)
    state:exec(function()
      matmul:launch(shape, c, a, b, n)
    end)
  end,
}
