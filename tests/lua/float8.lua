-- The 8-bit floats in buffers, arguments and checks.
local check = require "lib.check"
local equal, raises = check.equal, check.raises

local function converted(type, values)
  return gpu.buffer(type, #values, { fill = gpu.buffer("f64", #values, { fill = values }) })
end

-- Ties go to even, on the host and on the device.
for type, case in pairs {
  f8e4m3 = {
    { 17, 19, 464, -2 ^ -10, 3 * 2 ^ -10, 0.3 },
    { 16.0, 20.0, 448.0, -0.0, 2 ^ -8, 0.3125 },
    465,
  },
  f8e5m2 = {
    { 9, 11, 61439, 2 ^ -17, 3 * 2 ^ -17, -math.huge },
    { 8.0, 12.0, 57344.0, 0.0, 2 ^ -15, -math.huge },
    61440,
  },
} do
  local given, rounded, too_large = table.unpack(case)
  equal(gpu.sizeof(type), 1)
  equal(gpu.buffer(type, #given, { fill = given }):read(), rounded)
  equal(converted(type, given):read(), rounded)
  raises("type", "does not fit in " .. type, gpu.buffer, type, 1, { fill = too_large })
  raises("type", "do not fit in " .. type, converted, type, { too_large })
  local nan = converted(type, { 0 / 0 }):read()[1]
  assert(nan ~= nan)

  local random = gpu.buffer(type, 20000)
  for _, value in ipairs(random:read()) do
    assert(value >= -1 and value < 1)
  end
  assert(math.abs(random:sum()) < 400)
end
raises("type", "does not fit", gpu.buffer, "f8e4m3", 1, { fill = math.huge })
raises("type", "do not fit", converted, "f8e4m3", { math.huge })

local gather = gpu.kernel { file = "kernels/float8.cu", name = "gather" }
local out, one = gpu.buffer("f32", 7), { grid = 1, block = 1 }
local want = { 1.5, -4.0, 2.0, 0.5, 3.0, 1.0, 448.0 }

local pair = gpu.buffer("f8e4m3", 2, { fill = { 1, 2 } })
gather:set_constant("table", { 0, 448 })
for _, tile in ipairs {
  gpu.struct { one = 0.5, two = { 0, 3 }, more = pair },
  gpu.struct { { "f8e4m3", 0.5 }, { "f8e5m2", { 0, 3 } }, { "ptr", pair } },
} do
  gather:launch(one, out, 1.5, { 1, 2, 3, -4 }, pair, tile)
  equal(out:read(), want)
end
local other = gpu.buffer("f8e5m2", 2)
raises("type", "a buffer of f8e4m3", gather.launch, gather, one, out, 1, { 1, 2, 3, 4 }, other, {})

-- Integers give the bits.
local bytes = gpu.buffer("u8", 2, { fill = { 0x38, 0x40 } })
gather:set_constant("table", "u8", { 0xff, 0x7e })
for _, bits in ipairs {
  {
    gpu.struct { { "u8", 0x3e } },
    gpu.struct { { "u32", 0xc8000000 } },
    gpu.struct { { "u8", 0x30 }, { "u16", 0x4200 }, { "ptr", bytes } },
  },
  {
    gpu.struct { __x = 0x3e },
    { 0xc8000000 },
    gpu.struct { one = { __x = 0x30 }, two = { __x = 0x4200 }, more = bytes },
  },
} do
  out:fill(0)
  gather:launch(one, out, bits[1], bits[2], bytes, bits[3])
  equal(out:read(), want)
end

-- One step off passes. Two steps off, or an element left unwritten, does not.
for type, step in pairs { f8e4m3 = 1 / 8, f8e5m2 = 1 / 4 } do
  local name = ("scale<__nv_fp8_%s>"):format(type:sub(3))
  local scale = gpu.kernel { file = "kernels/float8.cu", name = name }
  local cases = { { 1 + step, 32, true }, { 1 + 2 * step, 32, false }, { 1, 31, false } }
  for _, case in ipairs(cases) do
    local by, count, passes = table.unpack(case)
    local rows = check.rows(function(state)
      local input, output = gpu.buffer("f32", 32, { fill = 256 }), gpu.buffer(type, 32)
      state:expect(output, input)
      state:exec(function()
        scale:launch({ grid = 1, block = 32 }, output, input, by, count)
      end)
    end)
    equal(rows[1].status, passes and "ok" or "failed")
  end
end

-- The states above failed on purpose, which would make the exit code 1.
os.exit(true)
