-- A kernel, its launcher, cuBLAS and PyTorch, on the same buffers and against one reference.
local on_gpu = gpu.get_device_properties().kind == "gpu"

local reference = gpu.kernel { file = "../kernels/matmul.cu", name = "matmul_naive<double>" }
local kernel = gpu.kernel { file = "../kernels/matmul.cu", name = "matmul_tiled<4>" }
local torch = gpu.callable { module = "torch", name = "matmul" }

local function tiles(n, side)
  return { grid = { gpu.cdiv(n, side), gpu.cdiv(n, side) }, block = { 16, 16 } }
end

local multiply = {
  kernel = function(c, a, b, n)
    kernel:launch(tiles(n, 64), c, a, b, n)
  end,
  launcher = gpu.callable { file = "../kernels/matmul_launcher.cu", name = "launch_matmul" },
  cublas = gpu.callable { file = "../kernels/matmul_cublas.cu", name = "cublas_matmul" },
  torch = function(c, a, b)
    torch:into(c)(a, b)
  end,
}

bench.register {
  "matmul",
  bench.axis.int64("N", on_gpu and { 1024, 4096 } or { 150 }),
  bench.axis.string("With", { "kernel", "launcher", "cublas", "torch" }),
  bench.baseline("With", "torch"),
  function(state)
    local n = state.axes.N
    local a, b = gpu.buffer("f32", { n, n }), gpu.buffer("f32", { n, n })
    local c, truth = gpu.buffer("f32", { n, n }), gpu.buffer("f32", { n, n })
    reference:launch(tiles(n, 16), truth, a, b, n)

    state:expect(c, truth)
    state:add_flops(2 * n ^ 3)
    state:exec(function()
      multiply[state.axes.With](c, a, b, n)
    end)
  end,
}
