local check = require "lib.check"
local equal, raises = check.equal, check.raises

local saxpy = gpu.kernel { file = "../../scripts/kernels/saxpy.cu" }
local every_kind = gpu.kernel { file = "kernels/arguments.cu" }
local large_shared = gpu.kernel { file = "kernels/faults.cu", name = "large_shared" }
local one = { grid = 1, block = 1 }

local x, z = gpu.buffer("f32", 8, { fill = "iota" }), gpu.buffer("f32", 8, { fill = 0 })
saxpy:launch(
  { grid = { 2 }, block = { 2, 1, 1 }, stream = gpu.stream() },
  2 ^ 2,
  2,
  x,
  x,
  z:slice(4, 4)
)
equal(z:read(3), { 0.0, 0.0, 3.0, 6.0, 9.0 })
equal(saxpy:info().parameters[2].name, "a")

local function refused(kind, part, config, ...)
  raises(kind, part, saxpy.launch, saxpy, config, ...)
end
refused("type", "it takes 5 arguments (int n, float a", one, 1)
refused("type", "(int n): 1.5 is not a whole number", one, 1.5, 1, x, x, z)
refused("type", "(int n): 2147483648 does not fit", one, 1 << 31, 1, x, x, z)
refused("type", "(float a): it takes a number, not a string", one, 1, "2", x, x, z)
refused(
  "type",
  "z): it takes a buffer of f32, and this one holds i32",
  one,
  1,
  1,
  x,
  x,
  gpu.buffer("i32", 8)
)
refused("value", "2048 threads", { grid = 1, block = { 32, 64 } }, 1, 1, x, x, z)
refused("value", "grid is 0", { grid = 0, block = 1 }, 1, 1, x, x, z)
refused("value", "65535", { grid = { 1, 65536 }, block = 1 }, 1, 1, x, x, z)
refused("value", "shared memory", { grid = 1, block = 1, shared = 1 << 20 }, 1, 1, x, x, z)
refused("value", "did you mean 'block'", { grid = 1, blocks = 1 }, 1, 1, x, x, z)
refused("value", "needs 'block'", { grid = 1 }, 1, 1, x, x, z)

local out = gpu.buffer("f64", 15)
local inner = gpu.struct { { "i8", 1 }, { "f64", 0.125 } }
local outer = gpu.struct { { "i16", -7 }, { "ptr", x:slice(3, 1) }, inner, { "i32", { 1, 2, 3 } } }
every_kind:set_constant("table", "f32", { 10, 20, 30 })
every_kind:launch(one, out, -128, 1 << 40, true, 200, 0.5, 2049, 257, { 1, 2, 3, 4 }, outer, x, nil)
equal(
  out:read(),
  { -128.0, 2.0 ^ 40, 1.0, 200.0, 0.5, 2048.0, 256.0, 5.0, -7.0, 3.0, 0.125, 3.0, 5.0, 1.0, 40.0 }
)
raises("type", "field 1 is i8, but 'count' is i16", function()
  every_kind:launch(one, out, 0, 0, true, 0, 0, 0, 0, { 1, 2, 3, 4 }, inner, x, nil)
end)
raises("not_found", "did you mean 'table'", every_kind.set_constant, every_kind, "tables", x)
raises("value", "'table' has 16 bytes", every_kind.set_constant, every_kind, "table", x)

local word = gpu.buffer("i32", 1)
large_shared:launch({ grid = 1, block = 1, shared = 60 << 10 }, word, 15 << 10)
equal(word:read(), { 42 })

gpu
  .kernel({ source = "__global__ void k(int* x) { *x = VALUE; }", defines = { VALUE = 2 ^ 5 } })
  :launch(one, word)
equal(word:read(), { 32 })

local function compiled(keys)
  return gpu.kernel(keys):info()
end
raises("not_found", "nowhere.cu", compiled, { file = "nowhere.cu" })
raises("not_found", "accumulate", compiled, { file = "kernels/faults.cu", name = "thrice" })
raises("compile", "oops", compiled, { source = "__global__ void k() { oops; }" })
raises("value", "one of 'file' and 'source'", compiled, {})

local map = { buffer = gpu.buffer("f16", 64 * 64), dims = { 64, 64 }, box = { 4, 8 } }
raises("value", "multiple of 16 bytes", gpu.tensor_map, map)
map.box, map.dims = { 8, 8 }, { 64, 65 }
raises("value", "it spans 8320 bytes", gpu.tensor_map, map)

if gpu.device().kind == "gpu" or #gpu.devices "cpu" > 1 then
  gpu.set_device(gpu.device().kind == "gpu" and "cpu" or "cpu:1")
  refused("usage", "this buffer is on", one, 1, 1, x, x, z)
end
