-- A bf16 softmax in CUDA, in Triton and in PyTorch, against PyTorch's in float.
local on_gpu = gpu.get_device_properties().kind == "gpu"
local rows = on_gpu and 2048 or 8

local kernel = gpu.kernel { file = "../kernels/softmax.cu", name = "softmax" }
local torch = gpu.callable { module = "torch", name = "softmax" }

local softmax = {
  cuda = function(output, logits)
    kernel:launch({ grid = rows, block = 256 }, output, logits, logits:shape()[2])
  end,
  triton = gpu.callable { file = "../kernels/softmax_triton.py", name = "softmax" },
  torch = function(output, logits)
    torch:into(output)(logits, { dim = 1 })
  end,
}

bench.register {
  "softmax",
  bench.axis.int64("Columns", on_gpu and { 4096, 8191 } or { 1003 }),
  bench.axis.string("With", { "cuda", "triton", "torch" }),
  bench.baseline("With", "torch"),
  function(state)
    local shape = { rows, state.axes.Columns }
    local logits = gpu.buffer("bf16", shape, { min = -8, max = 8 })
    local wide = gpu.buffer("f32", shape, { fill = logits })
    local output, truth = gpu.buffer("bf16", shape), gpu.buffer("f32", shape)
    torch:into(truth)(wide, { dim = 1 })

    -- Most probabilities are tiny, so any absolute tolerance would let them be wrong.
    state:expect(output, truth, { rtol = 2 ^ -6, atol = 0 })
    state:add_global_memory_reads(2 * #logits)
    state:add_global_memory_writes(2 * #output)
    state:exec(function()
      softmax[state.axes.With](output, logits)
    end)
  end,
}
