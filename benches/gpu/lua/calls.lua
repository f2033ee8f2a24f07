-- Times one host function, which the first argument chooses. peers/calls.py times the same ones.
local kernels = "../../../scripts/kernels/"
local benchmarks = {}

function benchmarks.triton(state)
  local softmax = gpu.callable { file = kernels .. "softmax_triton.py", name = "softmax" }
  local shape = { tonumber(arg[2]), tonumber(arg[2]) }
  local output, logits = gpu.buffer("bf16", shape), gpu.buffer("bf16", shape)
  state:exec(function()
    softmax(output, logits)
  end)
end

function benchmarks.cublas(state)
  local multiply = gpu.callable { file = kernels .. "matmul_cublas.cu", name = "cublas_matmul" }
  local n = tonumber(arg[2])
  -- The value of the bytes that the peer fills its buffers with.
  local a, c = gpu.buffer("f32", n * n, { fill = 0.7470588 }), gpu.buffer("f32", n * n)
  state:exec(function()
    multiply(c, a, a, n)
  end)
end

function benchmarks.streams(state)
  local run = gpu.callable { file = "../../../tests/cli/calls/streams.cu", name = "run" }
  local x, y = gpu.buffer("f32", 64), gpu.buffer("f32", 64)
  state:expect(y, x)
  state:exec(function()
    run(tonumber(arg[2]), y, x, 64)
  end)
end

function benchmarks.nothing(state)
  local nothing = gpu.callable { source = "void nothing() {}", name = "nothing" }
  state:exec(function()
    nothing()
  end)
end

bench.register(arg[1], benchmarks[arg[1]])
