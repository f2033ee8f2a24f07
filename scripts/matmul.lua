-- A naive matrix product beside a tiled one. Both are checked against sums in double precision.
local on_gpu = gpu.get_device_properties().kind == "gpu"

-- Returns a function that launches a kernel whose blocks each make `tile` by `tile` elements.
local function launcher(name, tile)
  local kernel = gpu.kernel { file = "kernels/matmul.cu", name = name }
  return function(c, a, b, n)
    kernel:launch(
      { grid = { gpu.cdiv(n, tile), gpu.cdiv(n, tile) }, block = { 16, 16 } },
      c,
      a,
      b,
      n
    )
  end
end

local reference = launcher("matmul_naive<double>", 16)
local multiply =
  { naive = launcher("matmul_naive<float>", 16), tiled = launcher("matmul_tiled<4>", 64) }

bench.register {
  "matmul",
  bench.axis.int64("N", on_gpu and { 1024, 4096 } or { 150 }),
  bench.axis.string("Kernel", { "naive", "tiled" }),
  bench.baseline("Kernel", "naive"),
  function(state)
    local n = state.axes.N
    local a, b = gpu.buffer("f32", n * n), gpu.buffer("f32", n * n)
    local c, truth = gpu.buffer("f32", n * n), gpu.buffer("f32", n * n)
    reference(truth, a, b, n)

    state:expect(c, truth)
    state:add_flops(2 * n ^ 3)
    state:exec(function()
      multiply[state.axes.Kernel](c, a, b, n)
    end)
  end,
}
