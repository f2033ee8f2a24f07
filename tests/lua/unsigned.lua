-- Every u64 goes in and comes out exactly.
local check = require "lib.check"
local equal, raises, one = check.equal, check.raises, { grid = 1, block = 1 }
local GOLDEN, TOP = 0x9E3779B97F4A7C15, 1 << 63

local out = gpu.buffer("u64", 3)
local kernel = gpu.kernel {
  source = [[struct Key { char tag; size_t seed; };
    __constant__ unsigned long long salt;
    __global__ void k(unsigned long long* out, unsigned long long seed, Key key, unsigned = 0) {
      out[0] = seed, out[1] = key.seed, out[2] = salt;
    }]],
}
for given, want in pairs {
  [GOLDEN] = GOLDEN,
  [TOP] = TOP,
  ["11400714819323198485"] = GOLDEN,
  ["0xFFFFFFFFFFFFFFFF"] = -1,
} do
  kernel:set_constant("salt", given)
  kernel:launch(one, out, given, gpu.struct { tag = 1, seed = given }, 0)
  equal(out:read(), { want, want, want })
  out:fill(0)
  kernel:set_constant("salt", "u64", { given })
  kernel:launch(one, out, 0, gpu.struct { { "i8", 1 }, { "u64", given } }, 0)
  equal(out:read(), { 0, want, want })

  equal(gpu.buffer("u64", 2, { fill = given }):read(), { want, want })
  equal(gpu.buffer("u64", 2, { fill = { 1, given } }):read(), { 1, want })
  equal(gpu.buffer("u64", 1, { min = given, max = given, seed = given }):read(), { want })
  out:write { given, 0, 0 }
  equal(out:sum(), want)
end

local function refused(part, seed, narrow)
  raises("type", part, kernel.launch, kernel, one, out, seed, { tag = 1, seed = 1 }, narrow or 0)
end
refused('-1 does not fit in u64; if you mean 0xFFFFFFFFFFFFFFFF, write it as the string "0x', -1)
refused("does not fit in u64", -2.0 ^ 40)
refused("lost the last digits", 11400714819323198485)
refused("is not a u64", "18446744073709551616")
refused("is not a u64", "-1")
refused("does not fit in u32", 0, GOLDEN)
raises("type", "lost the last digits", gpu.buffer, "i64", 1, { fill = 2 ^ 53 + 1000 })
raises("value", "min not above max", gpu.buffer, "u64", 1, { min = GOLDEN + 1, max = GOLDEN })

local drawn = {}
for _, value in ipairs(gpu.buffer("u64", 64, { min = GOLDEN, max = GOLDEN + 1 }):read()) do
  drawn[value - GOLDEN + 1] = value
end
equal(drawn, { GOLDEN, GOLDEN + 1 })

kernel:set_constant("salt", GOLDEN)
local rows = check.rows(bench.axis.int64("Answer", { 1, 2, 3, 4 }), function(state)
  local right, wrong = "11400714819323198485", GOLDEN + 1
  local answers = { GOLDEN, right, { GOLDEN, right, GOLDEN }, wrong }
  state:expect(out, answers[state.axes.Answer])
  state:exec(function()
    kernel:launch(one, out, GOLDEN, { tag = 1, seed = GOLDEN }, 0)
  end)
end)
for i, row in ipairs(rows) do
  equal(row.status, i < 4 and "ok" or "failed")
end

-- The last state failed on purpose, which would make the exit code 1.
os.exit(true)
