-- Grids, barriers, shared memory and parameters.
local checked = require "kernels.checked"

local kernels = {}
for name in ("geometry barriers dynamic_shared file_scope_shared parameters doubled"):gmatch "%S+" do
  kernels[name] = gpu.kernel { file = "kernels/blocks.cu", name = name }
end

local visits = gpu.buffer("u32", (5 * 3 * 7) * (3 * 5 * 2), { fill = 0 })
assert(
  checked(kernels.geometry, { grid = { 5, 3, 7 }, block = { 3, 5, 2 } }, visits) == 2 * #visits
)
for _, count in ipairs(visits:read()) do
  assert(count == 1)
end

for _, sizes in ipairs { { 1, 1 }, { 33, 33 }, { 1024, 1024 }, { 256, 64 } } do
  checked(kernels.barriers, { grid = 9, block = sizes[1] }, sizes[2])
end

for _, count in ipairs { 8, 1000, 14 * 1024 } do
  checked(kernels.dynamic_shared, { grid = 9, block = 64, shared = 4 * count }, count)
  checked(kernels.file_scope_shared, { grid = 9, block = 64, shared = 4 * count }, count)
end

local affine =
  gpu.struct { { "i8", 7 }, { "f64", 0.5 }, { "ptr", gpu.buffer("f32", 2, { fill = 2 }) } }
for launch = 1, 2 do
  kernels.parameters:set_constant("weights", "f32", { 10, 20, 30 * launch })
  checked(kernels.parameters, { grid = 1, block = 32 }, affine, -3, launch)
end

for n = 100, 103 do
  local out = gpu.buffer("f32", n)
  kernels.doubled:launch({ grid = 1, block = 32 }, gpu.buffer("f32", n, { fill = "iota" }), out, n)
  assert(out:sum() == n * (n - 1))
end
