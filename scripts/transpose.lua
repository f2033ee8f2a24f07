-- What shared memory, and then padding it, do for a matrix transpose.
local on_gpu = gpu.get_device_properties().kind == "gpu"

local function kernel(name)
  return gpu.kernel { file = "kernels/transpose.cu", name = name }
end

local reference = kernel "transpose_reference"
local variants = {
  naive = { kernel = kernel "transpose_naive", rows_per_block = 8 },
  tiled = { kernel = kernel "transpose_tiled<0>", rows_per_block = 32 },
  padded = { kernel = kernel "transpose_tiled<1>", rows_per_block = 32 },
}

bench.register {
  "transpose",
  bench.axis.zip(
    bench.axis.int64("Rows", on_gpu and { 2048, 8192 } or { 300 }),
    bench.axis.int64("Columns", on_gpu and { 4096, 8192 } or { 500 })
  ),
  bench.axis.string("Kernel", { "naive", "tiled", "padded" }),
  bench.baseline("Kernel", "naive"),
  function(state)
    local rows, columns, variant = state.axes.Rows, state.axes.Columns, variants[state.axes.Kernel]
    local n = rows * columns
    local input, output, truth = gpu.buffer("f32", n), gpu.buffer("f32", n), gpu.buffer("f32", n)
    reference:launch({ grid = gpu.cdiv(n, 256), block = 256 }, truth, input, rows, columns)

    state:expect(output, truth, { rtol = 0, atol = 0 })
    state:add_global_memory_reads(4 * n)
    state:add_global_memory_writes(4 * n)

    local grid = { gpu.cdiv(columns, 32), gpu.cdiv(rows, variant.rows_per_block) }
    state:exec(function()
      variant.kernel:launch({ grid = grid, block = { 32, 8 } }, output, input, rows, columns)
    end)
  end,
}
