-- A layer norm made of three kernels. All that `exec` launches is timed as one.
local on_gpu = gpu.get_device_properties().kind == "gpu"
local rows = on_gpu and 8192 or 50

local function kernel(name)
  return gpu.kernel { file = "kernels/layernorm.cu", name = name }
end

local row_means, row_scales, normalize = kernel "row_means", kernel "row_scales", kernel "normalize"
local reference = kernel "layernorm_reference"

bench.register {
  "layernorm",
  bench.axis.int64("Width", { 768, 4096 }),
  function(state)
    local width = state.axes.Width
    local n = rows * width
    local x, y, truth =
      gpu.buffer("f32", n, { min = -1, max = 3 }), gpu.buffer("f32", n), gpu.buffer("f32", n)
    local weight, bias = gpu.buffer("f32", width), gpu.buffer("f32", width)
    local means, scales = gpu.buffer("f32", rows), gpu.buffer("f32", rows)
    reference:launch({ grid = rows, block = 1 }, truth, x, weight, bias, width)

    state:expect(y, truth)
    state:add_global_memory_reads(4 * n) -- What a single fused kernel would need.
    state:add_global_memory_writes(4 * n)

    local warp_per_row = { grid = gpu.cdiv(rows, 4), block = { 32, 4 } }
    state:exec(function()
      row_means:launch(warp_per_row, means, x, rows, width)
      row_scales:launch(warp_per_row, scales, x, means, rows, width)
      normalize:launch({ grid = rows, block = 256 }, y, x, means, scales, weight, bias, width)
    end)
  end,
}
