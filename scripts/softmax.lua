-- A bf16 softmax over rows as long as a language model's vocabulary, by block size.
local on_gpu = gpu.get_device_properties().kind == "gpu"
local rows = on_gpu and 2048 or 8

local softmax = gpu.kernel { file = "kernels/softmax.cu", name = "softmax" }
local reference = gpu.kernel { file = "kernels/softmax.cu", name = "softmax_reference" }

bench.register {
  "softmax",
  bench.axis.int64("Columns", on_gpu and { 4096, 50257 } or { 5003 }),
  bench.axis.int64("Block", { 128, 1024 }),
  function(state)
    local columns = state.axes.Columns
    local n = rows * columns
    local logits = gpu.buffer("bf16", n, { min = -8, max = 8 })
    local output, truth = gpu.buffer("bf16", n), gpu.buffer("f32", n)
    reference:launch({ grid = rows, block = 1 }, truth, logits, columns)

    -- Most probabilities are tiny, so any absolute tolerance would let them be wrong.
    state:expect(output, truth, { rtol = 2 ^ -7, atol = 0 })
    state:add_global_memory_reads(2 * n)
    state:add_global_memory_writes(2 * n)
    state:exec(function()
      softmax:launch({ grid = rows, block = state.axes.Block }, output, logits, columns)
    end)
  end,
}
