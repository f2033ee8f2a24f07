-- Atomics, intrinsics, and the 16-bit floats.
local checked = require "kernels.checked"

local atomics = gpu.kernel { file = "kernels/atomics.cu" }
local intrinsics = gpu.kernel { file = "kernels/intrinsics.cu" }
local halves = gpu.kernel { file = "kernels/halves.cu" }

checked(atomics, { grid = 200, block = 64 }, gpu.buffer("u64", 16, { fill = 0 }))
checked(intrinsics, { grid = 1, block = 1 })

local checks =
  checked(halves, { grid = 1024, block = 32 }, 1.5, gpu.buffer("bf16", 1, { fill = -2.5 }))
assert(checks > 6 * (0x7bff + 0x7f7f))
