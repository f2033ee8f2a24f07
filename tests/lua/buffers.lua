local check = require "lib.check"
local equal, raises = check.equal, check.raises

for _, type in ipairs { "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64" } do
  equal(gpu.buffer(type, 3, { fill = "iota" }):read(), { 0, 1, 2 })
  equal(gpu.buffer(type, 70000, { fill = 100 }):sum(), 7000000)
  local least, most = math.huge, 0
  for _, value in ipairs(gpu.buffer(type, 3000):read()) do
    least, most = math.min(least, value), math.max(most, value)
  end
  equal({ least, most }, { 0, 100 })
end
equal(gpu.buffer("i64", 2, { fill = math.mininteger + 1 }):read(1), { math.mininteger + 1 })

for _, type in ipairs { "f16", "bf16", "f32", "f64" } do
  equal(gpu.buffer(type, 2, { fill = -1.5 }):read(), { -1.5, -1.5 })
  local random = gpu.buffer(type, 20000)
  for _, value in ipairs(random:read()) do
    assert(value >= -1 and value < 1)
  end
  assert(math.abs(random:sum()) < 400)
  local squares = 0
  for _, value in ipairs(gpu.buffer(type, 20000, { fill = "normal" }):read()) do
    squares = squares + value * value
  end
  assert(math.abs(squares / 20000 - 1) < 0.05)
end

-- The device rounds to 16 bits as the host does: to nearest, ties to even, subnormals too.
local edges = { 2049, 2051, 257, 259, 65504, 1 / 3, -0.1, 2 ^ -24, 3 * 2 ^ -25, 2 ^ -25, 6.1e-5, 0 }
for _, type in ipairs { "f16", "bf16" } do
  local converted = gpu.buffer(type, #edges, { fill = gpu.buffer("f64", #edges, { fill = edges }) })
  equal(converted:read(), gpu.buffer(type, #edges, { fill = edges }):read())
end
equal(
  gpu.buffer("i32", 2, { fill = gpu.buffer("f32", 2, { fill = { 2.9, -2.9 } }) }):read(),
  { 2, -2 }
)

-- No conversion wraps or overflows, and one that is refused changes nothing.
for _, case in ipairs {
  { "i32", 255, 256, "u8" },
  { "i32", 0, -1, "u64" },
  { "i16", -128, -129, "i8" },
  { "u32", (1 << 31) - 1, 1 << 31, "i32" },
  { "u64", math.maxinteger, 2 ^ 63, "i64" },
  { "f64", -2 ^ 63, 2 ^ 63, "i64" },
  { "f32", -0.5, -1, "u16" },
  { "f32", 7, 0 / 0, "i32" },
  { "f32", 65519, 65520, "f16" },
  { "i32", 65504, 70000, "f16" },
  { "f64", math.huge, 1e300, "f32" },
  { "f64", 3e38, 1e39, "bf16" },
} do
  local from, fits, misfit, to = table.unpack(case)
  local target = gpu.buffer(to, 2, { fill = gpu.buffer(from, 2, { fill = fits }) })
  local before, source = target:read(), gpu.buffer(from, 2, { fill = { 1, misfit } })
  raises("type", "values do not fit in " .. to, target.copy_from, target, source)
  equal(target:read(), before)
end
equal(gpu.buffer("u8", 256, { fill = "iota" }):sum(), 255 * 128)
raises("type", '"iota": 256 does not fit in u8', gpu.buffer, "u8", 257, { fill = "iota" })
raises("type", '"iota"', gpu.buffer, "f16", 100000, { fill = "iota" })
raises("type", "is negative", gpu.buffer, "u32", 8, { fill = "normal" })

local function seeded(seed)
  return gpu.buffer("f32", 64, { seed = seed, min = 5, max = 6 }):sum()
end
assert(seeded(1) == seeded(1) and seeded(1) ~= seeded(2) and seeded(3) // 64 == 5)
assert(gpu.buffer("f32", 64):sum() ~= gpu.buffer("f32", 64):sum())

local buffer = gpu.buffer("i32", 2 ^ 3, { fill = 0 })
buffer:write({ 1, 2 }, 3)
buffer:slice(6, 2):fill(9)
buffer:slice(0, 2):copy_from(buffer:slice(3, 2))
equal({ #buffer, buffer:read(), buffer:read(3, 1) }, { 8, { 1, 2, 0, 1, 2, 0, 9, 9 }, { 1 } })
buffer:fill("random", { min = -3, max = -3 })
equal(buffer:sum(), -24)
equal({ gpu.buffer("f32", 0):read(), gpu.buffer("f32", 0):sum() }, { {}, 0.0 })

raises("index", "past the end", buffer.read, buffer, 7, 2)
raises("index", "past the end", buffer.write, buffer, { 1, 2 }, 7)
raises("type", "item 2: 1.5 is not a whole number", buffer.write, buffer, { 1, 1.5 })
raises("type", "300 does not fit in u8", gpu.buffer, "u8", 1, { fill = 300 })
raises("value", "the list has 1 values", gpu.buffer, "f32", 2, { fill = { 1 } })
raises("value", "did you mean 'fill'", gpu.buffer, "f32", 2, { fil = 1 })
raises("value", "min and max go with", gpu.buffer, "f32", 2, { fill = 1, min = 0 })
raises("value", "expected one of i8", gpu.buffer, "float", 2)
raises("value", "not a whole number", gpu.buffer, "f32", 2.5)
raises("device", "out of memory", gpu.buffer, "f64", 2 ^ 50)
raises("type", "is a method", buffer.read)

local path = os.tmpname()
gpu.buffer("bf16", 3, { fill = { 1, -2.5, 1e30 } }):save(path)
equal(gpu.buffer({ file = path }):type(), "f32")
equal(gpu.buffer({ file = path, type = "bf16" }):read(0, 2), { 1.0, -2.5 })
raises("type", "do not fit in i32", gpu.buffer, { file = path, type = "i32" })
gpu.buffer("f64", 2, { fill = { 255.9, 0 } }):save(path)
equal(gpu.buffer({ file = path, type = "u8" }):read(), { 255, 0 })
os.remove(path)

local view = buffer:slice(1, 2)
raises("usage", "slice cannot be freed", view.free, view)
buffer:free()
buffer:free()
raises("usage", "has been freed", view.read, view)
