-- A struct's values reach its members, or the launch is refused.
local check = require "lib.check"
local S, one = gpu.struct, { grid = 1, block = 1 }
local out, y = gpu.buffer("f64", 12), gpu.buffer("f32", 8, { fill = "iota" })
-- The stand-in driver runs no kernel, so there only the refusals show.
local kernels_run = not gpu.device().name:find "^Stand%-in GPU"

local kernels = {}
local names = "job brush pen draw<float> packed flags derived lanes library text variables"
for name in names:gmatch "%S+" do
  kernels[name] = gpu.kernel { file = "kernels/structs.cu", name = name }
end

local function sees(name, want, ...)
  kernels[name]:launch(one, out, ...)
  for i, value in ipairs(want) do
    want[i] = value + 0.0
  end
  if kernels_run then check.equal(out:read(0, #want), want) end
end

local function refuses(name, part, ...)
  check.raises("type", part, kernels[name].launch, kernels[name], one, out, ...)
end

local function zeros(count)
  return { "u8", { ("\0"):rep(count):byte(1, -1) } }
end

local five = y:slice(5)
sees("job", { 2, 4, 5 }, S { y = five, n = 4.0, value = 2 })
sees("job", { 2, 4, -1 }, S { y = 0, n = 4, value = 2 })
sees("job", { 2, 4, 5 }, S { { "f32", 2 }, { "u32", 4 }, { "ptr", five } })
sees("job", { 0, 0, -1 }, S { zeros(16) })
refuses("job", "field 1 is i32, but 'value' is f32", S { { "i32", 4 }, { "f32", 2 }, { "ptr", y } })
refuses("job", "field 2 is ptr, but 'n' is i32", S { { "f32", 2 }, { "ptr", y } })
refuses("job", "end before 'y'", S { { "f32", 2 }, { "i32", 4 } })
refuses("job", "field 4 has no member", S { { "f32", 2 }, { "i32", 4 }, { "ptr", y }, { "i8", 1 } })
refuses("job", "'n': 2147483648 does not fit", S { { "f32", 2 }, { "u32", 1 << 31 }, { "ptr", y } })
refuses("job", "holds f64", S { { "f32", 2 }, { "i32", 4 }, { "ptr", out } })
refuses("job", "no value is given for 'n', 'y'", S { value = 2 })
refuses("job", "did you mean 'value'", S { valeu = 2, n = 4, y = y })
refuses("job", "member 'n': 1.5 is not a whole number", S { value = 2, n = 1.5, y = y })
refuses("job", "member 'value': 1e39 does not fit", S { value = 1e39, n = 1, y = y })
refuses("job", "member 'y': it takes a buffer of f32", S { value = 2, n = 4, y = out })
refuses("job", "{ f32 value; i32 n; f32* y }, not the number 0", 0)
refuses("job", "end before 'value'", S {})

local colour = { "f32", { 1, 2, 3, 4 } }
sees("brush", { 7, 1, 4 }, S { { "i32", 7 }, colour })
sees("brush", { 7, 1, 4 }, S { { "i32", 7 }, zeros(12), colour })
sees("brush", { 7, 1, 4 }, S { { "i32", { 7, 0, 0, 0 } }, colour })
refuses("brush", "field 1 is i32, but 'colour.x' is f32", S { { "i32", { 7, 0, 5, 0 } }, colour })
sees("brush", { 7, 1, 4 }, S { id = 7, colour = { 1, 2, 3, 4 } })
sees("brush", { 7, 1, 4 }, S { id = 7, colour = { x = 1, y = 2, z = 3, w = 4 } })
sees("brush", { 7, 1, 4 }, S { id = 7, colour = S { colour } })
refuses("brush", "field 2 is u8, but 'colour.x' is f32", S { { "i32", 7 }, zeros(20), colour })
refuses("brush", "a list of 4 numbers", S { id = 7, colour = { 1, 2, 3 } })
sees("pen", { 7, 1, 2, 3 }, S { { "i32", 7 }, { "f32", 1 }, { "f32", 2 }, { "f64", 3 } })

local scene = {
  tag = -3,
  visible = true,
  mode = 200,
  side = -1,
  half = 0.5,
  pair = { 1, 3 },
  level = 9,
  lamps = { 0, S { on = 1, power = 0.25 } },
  grid = { cells = { { 1, 2 }, { 3, 8 } } },
  shape = { 5, 6 },
  points = y,
}
local seen = { -3, 1, 200, -1, 0.5, 3, 9, 1, 0.25, 8, 6, 4 }
sees("draw<float>", seen, S(scene))
local lamp = S { { "i8", 1 }, { "f64", 0.25 } }
sees(
  "draw<float>",
  seen,
  S {
    S { { "i16", -3 }, { "bool", true }, { "u8", 200 }, { "i32", -1 } },
    S { { "f16", 0.5 }, { "bf16", { 1, 3 } }, { "f32", 9 }, lamp, lamp },
    S { { "f32", { 1, 2, 3, 8 } }, { "i32", { 5, 6 } }, { "ptr", y } },
  }
)
for _, mistake in ipairs {
  { "mode", -1, "-1 does not fit in u8" },
  { "half", 1e5, "does not fit in f16" },
  { "visible", 2, "true or false" },
  { "lamps", { 0 }, "a list of 2, not a list of 1" },
  { "lamps", { 0, { on = 1 } }, "member 'lamps': item 2: no value is given for 'power'" },
  { "points", out, "a buffer of f32" },
  { "tag", nil, "'tag' of the base Tagged" },
} do
  local name, right = mistake[1], scene[mistake[1]]
  scene[name] = mistake[2]
  refuses("draw<float>", mistake[3], S(scene))
  scene[name] = right
end

local wide = -(1 << 61)
sees("packed", { 1, 2, 5, wide, 3 }, S { first = 1, second = 2, low = 5, wide = wide, third = 3 })
sees("flags", { -4, 511, 1, 9 }, S { small = -4, large = 511, set = true, whole = 9 })
sees("flags", { 3, 0, 0, 0x3f800000 }, S { small = 3, large = 0, set = false, real = 1 })
sees("flags", { 0, 0, 0, 0x20001 }, S { small = 0, large = 0, set = 0, low = 1, high = 2 })
refuses("flags", "hold -4 to 3", S { small = 4, large = 0, set = true, whole = 9 })
refuses("flags", "give only one", S { small = 0, large = 0, set = true, whole = 9, real = 1 })
refuses("flags", "one of 'whole' and 'real'", S { small = 0, large = 0, set = true })
refuses("flags", "in a union", S { { "i32", { 1, 2 } }, { "bool", true }, { "i32", 9 } })

sees("derived", { 0.5, 1, 2 }, S { n = 2, Base = { weight = 0.5, n = 1 } })
sees("derived", { 0.5, 1, 2 }, S { { "f64", 0.5 }, { "i16", 1 }, { "i32", 2 } })
refuses("derived", "'n' of the base Base", S { n = 2, weight = 0.5 })

sees("lanes", { 1, 4 }, S { colour }, S {})
refuses("lanes", "field 1 is i32, but 'x' is f32", S { { "i32", { 1, 2, 3, 4 } } }, S {})

sees("library", { 1, 2, 3, 4 }, S { { "i32", { 1, 2 } } }, S { { "f32", { 3, 4 } } })
sees("library", { 1, 2, 3, 4 }, S { { "i32", 1 }, { "i32", 2 } }, { 3, 4 })

kernels.text:set_constant("alphabet", "u8", { 1, 250 })
sees("text", { 200, 0, 250 }, S { { "u8", 200 }, zeros(15) })
sees("text", { 0, 6, 250 }, S { zeros(8), { "ptr", gpu.buffer("i32", 1, { fill = 6 }) } })

local variables = kernels.variables
variables:set_constant("palette", { 0, S { id = 7, colour = { 1, 2, 3, 4 } } })
variables:set_constant("plan", S { value = 0.5, n = 3, y = 0 })
variables:set_constant("counts", "i32", { 1, 2, 3 })
variables:set_constant("corner", { 5, 6, 7, 8 })
variables:set_constant("source", { five })
sees("variables", { 7, 4, 0.5, 3, 3, 8, 5 })
local function not_set(kind, part, ...)
  check.raises(kind, part, variables.set_constant, variables, ...)
end
not_set("type", "'counts': it holds u32, and these values are f32", "counts", y:slice(0, 4))
not_set("type", "-1 does not fit in u32", "counts", "i32", { -1 })
not_set("value", "4 elements, and the list has 5", "counts", { 1, 2, 3, 4, 5 })
not_set("type", "its member 'n' is i32", "plan", "f32", { 0.5, 3 })
not_set("type", "in the padding of Brush", "palette", "i32", { 1, 2 })
not_set("type", "field 1 is i32", "plan", S { { "i32", 3 }, { "f32", 0.5 }, { "ptr", y } })
not_set("type", "put the buffer in a list", "source", y:slice(0, 2))

local loop = {}
loop.self = loop
check.raises("value", "does a table hold itself", S, loop)
check.raises("value", "either names or a list", S, { { "f32", 1 }, n = 1 })
check.raises("type", "cannot be a field in a list", S, { S { n = 1 } })
