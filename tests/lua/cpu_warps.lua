-- Shuffles, votes, and cooperative groups.
local checked = require "kernels.checked"

local whole = gpu.kernel { file = "kernels/warps.cu", name = "whole" }
local partial = gpu.kernel { file = "kernels/warps.cu", name = "partial" }
local groups = gpu.kernel { file = "kernels/groups.cu" }

for _, block in ipairs { 32, { 8, 12 }, 512 } do
  checked(whole, { grid = 5, block = block })
end

for _, sizes in ipairs { { 128, 70 }, { 45, 45 }, { 64, 33 }, { 7, 2 } } do
  local block, stay = table.unpack(sizes)
  assert(checked(partial, { grid = 20, block = block }, stay) == 6 * (20 * stay - 10))
end

checked(groups, { grid = 3, block = { 16, 4 } }, gpu.buffer("i32", 50, { fill = "iota" }))
