-- How fast the device reads, writes and copies its memory.
local on_gpu = gpu.get_device_properties().kind == "gpu"
local sizes = bench.axis.power_of_two("N", on_gpu and { 22, 25, 27 } or { 20 })

-- `arrange(state, n)` says what to expect, and returns the kernel's arguments after the first.
local function suite(name, buffers_read, buffers_written, arrange)
  local kernel = gpu.kernel { file = "kernels/bandwidth.cu", name = name }
  bench.register(name, sizes, function(state)
    local n = state.axes.N
    local arguments = { arrange(state, n) }
    state:add_global_memory_reads(4 * n * buffers_read)
    state:add_global_memory_writes(4 * n * buffers_written)
    state:exec(function()
      kernel:launch({ grid = gpu.cdiv(n // 4, 256), block = 256 }, n // 4, table.unpack(arguments))
    end)
  end)
end

suite("read_only", 1, 0, function(state, n)
  local a = gpu.buffer("f32", n, { min = 0, max = 1 })
  a:write({ -1 }, 0)
  a:write({ -1 }, n - 1)
  local negatives = gpu.buffer("f32", 1, { fill = 0 })
  state:restore(negatives)
  state:expect(negatives, 2)
  return negatives, a
end)

suite("write_only", 0, 1, function(state, n)
  local out = gpu.buffer("f32", n)
  state:expect(out, 1.5)
  return out, 1.5
end)

suite("copy", 1, 1, function(state, n)
  local out, a = gpu.buffer("f32", n), gpu.buffer("f32", n)
  state:expect(out, a)
  return out, a
end)

-- With b equal to a, the answer a + 2 b is the same random draw over three times the range.
suite("triad", 2, 1, function(state, n)
  local out = gpu.buffer("f32", n)
  local a = gpu.buffer("f32", n, { min = 0, max = 1, seed = 1 })
  local b = gpu.buffer("f32", n, { fill = a })
  state:expect(out, gpu.buffer("f32", n, { min = 0, max = 3, seed = 1 }))
  return out, a, 2, b
end)
