-- One benchmark for each unusual path through the driver, timed cold, in a batch and in a graph.
local properties = gpu.get_device_properties()
local kernels_run = not properties.name:find "^Stand%-in GPU"
local one = { grid = 1, block = 1 }

-- `lack` says why this device cannot, and `arrange` returns what to time.
local function feature(name, lack, arrange)
  bench.register {
    name,
    bench.option.graph(),
    bench.option.blocking_kernel_timeout(2),
    bench.option.launch_timeout(5),
    function(state)
      if lack then return state:skip("it needs " .. lack) end
      state:exec(arrange(state))
    end,
  }
end

local function answer(state, type, count, right)
  local out = gpu.buffer(type, count)
  if kernels_run then state:expect(out, right) end
  return out
end

local lacks_gpu = properties.kind ~= "gpu" and "a GPU"
local lacks_sm90 = properties.major < 9 and "sm_90 or later"
local lacks_large_clusters = properties.major ~= 9 and properties.major ~= 10 and "sm_9x or sm_10x"

for _, size in ipairs { 2, 16 } do
  feature("cluster_of_" .. size, size > 8 and lacks_large_clusters or lacks_sm90, function(state)
    local kernel = gpu.kernel { file = "../kernels/features_sm90.cu", name = "cluster_size" }
    local out = answer(state, "i32", 32, size)
    return function()
      kernel:launch({ grid = 32, block = 32, cluster = size }, out)
    end
  end)
end

feature("cooperative", lacks_gpu, function(state)
  local kernel, blocks = gpu.kernel { file = "../kernels/features.cu", name = "whole_grid" }, 16
  local marks = gpu.buffer("i32", blocks, { fill = -1 })
  local out = answer(state, "i32", blocks, gpu.buffer("i32", blocks, { fill = "iota" }))
  return function()
    kernel:launch({ grid = blocks, block = 32, cooperative = true }, marks, out)
  end
end)

local SIDE, CORNER = 64, 8

-- Returns a map of a matrix whose elements all differ, and a buffer for the tile at its CORNER.
local function tile_of_matrix(state)
  local tile = {}
  for i = 0, 63 do
    tile[i + 1] = (CORNER + i // 8) * SIDE + CORNER + i % 8
  end
  local matrix = gpu.buffer("f32", SIDE * SIDE, { fill = "iota" })
  local map = gpu.tensor_map { buffer = matrix, dims = { SIDE, SIDE }, box = { 8, 8 } }
  return map, answer(state, "f32", #tile, tile)
end

feature("tma", lacks_sm90, function(state)
  local kernel = gpu.kernel { file = "../kernels/features_sm90.cu", name = "tma" }
  local map, out = tile_of_matrix(state)
  return function()
    kernel:launch(one, map, CORNER, out)
  end
end)

feature("tma_in_struct", lacks_sm90, function(state)
  local kernel = gpu.kernel { file = "../kernels/features_sm90.cu", name = "tma_in_struct" }
  local map, out = tile_of_matrix(state)
  local tile = gpu.struct { { "i32", CORNER }, map }
  return function()
    kernel:launch(one, tile, out)
  end
end)

local function returns_its_argument(name, compiler)
  return function(state)
    local kernel = gpu.kernel { file = "../kernels/features.cu", name = name, compiler = compiler }
    local out = answer(state, "i32", 1, 77)
    return function()
      kernel:launch(one, out, 77)
    end
  end
end

feature("large_stack", false, returns_its_argument "large_stack")
feature("nvcc", lacks_gpu, returns_its_argument("large_stack", "nvcc"))
feature("heap", false, returns_its_argument "heap")

local spin = gpu.kernel { file = "../../../src/cli/selftest.cu", name = "selftest_spin" }

feature("two_streams", lacks_gpu, function()
  local first, second = gpu.stream(), gpu.stream()
  return function()
    spin:launch({ grid = 1, block = 1, stream = first }, 100000)
    spin:launch({ grid = 1, block = 1, stream = second }, 200000)
  end
end)

-- The most that wait behind the gate.
feature("32_launches", lacks_gpu, function()
  return function()
    for _ = 1, 32 do
      spin:launch(one, 10000)
    end
  end
end)

feature("printf", false, function()
  gpu.kernel({ file = "../kernels/features.cu", name = "speak" }):launch(one, 77)
  return function()
    spin:launch(one, 10000)
  end
end)
