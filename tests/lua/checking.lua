local check = require "lib.check"
local equal, contains, raises = check.equal, check.contains, check.raises

local function kernel(name)
  return gpu.kernel { file = "kernels/faults.cu", name = name }
end
local twice, accumulate, dot = kernel "twice", kernel "accumulate", kernel "dot"
local one, n = { grid = 1, block = 1 }, 32

local doubled = {}
for i = 1, n do
  doubled[i] = 2 * (i - 1)
end

local function run_twice(flaws, reference, tolerance)
  return check.rows(bench.axis.int64("Flaw", flaws), function(state)
    -- The output starts right, so only the poison shows an element that is not written.
    local input, out =
      gpu.buffer("f32", n, { fill = "iota" }), gpu.buffer("f32", n, { fill = doubled })
    state:expect(out, reference(), tolerance)
    pcall(state.exec, state, function()
      twice:launch({ grid = 1, block = n }, input, out, n, state.axes.Flaw)
    end)
  end)
end

local survivor = gpu.buffer("f32", 1)
local rows = run_twice({ 1, 2, 3, 4, 5, 0 }, function()
  return doubled
end)
contains(rows[1].reason, "1 of 32 elements differ; the worst is at index 17: got 36.0, want 34.0")
contains(rows[1].reason, "atol = 2.1e0 or rtol = 6.2e-2 would have passed")
contains(rows[2].reason, "index 18: got NaN")
contains(rows[3].reason, "index 19: got NaN")
contains(rows[4].reason, "illegal")
contains(rows[5].reason, "assert")
for i = 1, 5 do
  assert(rows[i].status == "failed" and not rows[i].mean and not rows[i].batch)
end
equal({ rows[6].status, rows[6].checked, rows[6].samples }, { "ok", n, 10 })
raises("device", "illegal", survivor.read, survivor)

local path = os.tmpname()
gpu.buffer("i16", n, { fill = doubled }):save(path)
for _, reference in ipairs {
  function()
    return gpu.buffer("f64", n, { fill = doubled })
  end,
  function()
    return path
  end,
  function()
    return function(out)
      return out:sum() == n * (n - 1)
    end
  end,
} do
  rows = run_twice({ 0, 1, 3 }, reference)
  equal({ rows[1].status, rows[2].status, rows[3].status }, { "ok", "failed", "failed" })
end
os.remove(path)
rows = run_twice({ 1, 2 }, function()
  return doubled
end, { rtol = 0.062 })
equal({ rows[1].status, rows[2].status }, { "ok", "failed" })

-- An accumulating kernel is right only if its input is restored before every run.
rows = check.rows(bench.axis.int64("Restore", { 1, 0 }), function(state)
  local total = gpu.buffer("i32", 1, { fill = 5 })
  if state.axes.Restore == 1 then state:restore(total) end
  state:expect(total, 6)
  state:exec(function()
    accumulate:launch(one, total)
  end)
  equal(total:read(), { 6 })
end)
equal({ rows[1].status, rows[1].batch or false, rows[2].status }, { "ok", false, "failed" })

rows = check.rows(bench.axis.string("Fill", { "random", "normal" }), function(state)
  local fill, blocks = { fill = state.axes.Fill }, { grid = 64, block = 1 }
  local a, b = gpu.buffer("f32", 64 * 4096, fill), gpu.buffer("f32", 64 * 4096, fill)
  local out, truth = gpu.buffer("f32", 64), gpu.buffer("f32", 64)
  dot:launch(blocks, a, b, truth, 4096, true)
  state:expect(out, truth)
  state:set_run_once(true)
  state:exec(function()
    dot:launch(blocks, a, b, out, 4096, false)
  end)
end)
equal({ rows[1].status, rows[2].status }, { "ok", "ok" })

-- Zeros must not pass for an answer that is merely small.
rows = check.rows(function(state)
  local out = gpu.buffer("f32", 4)
  raises("value", "the reference has 1 elements", state.expect, state, out, { 1 })
  raises("usage", "its own reference", state.expect, state, out, out)
  raises("value", "a tolerance", state.expect, state, out, 1, { atol = -1 })
  state:expect(out, 2e-5)
  state:exec(function()
    out:fill(0)
  end)
end)
contains(rows[1].reason, "4 of 4 elements differ")

rows = check.rows(bench.axis.string("Flaw", { "swapped", "unwritten", "reasoned" }), function(state)
  local out, truth = gpu.buffer("i32", 4), gpu.buffer("i32", 4)
  local flaw = state.axes.Flaw
  state:expect(out, flaw == "reasoned" and function()
    return "wrong at 3"
  end or truth)
  state:exec(function()
    if flaw == "swapped" then truth:copy_from(out) end
  end)
end)
contains(rows[1].reason, "wrote to the reference")
contains(rows[2].reason, "may not have written it")
contains(rows[3].reason, "wrong answer: wrong at 3")

rows = check.rows(bench.axis.int64("Value", { 255, 256 }), function(state)
  local narrow, wide = gpu.buffer("u8", 4), gpu.buffer("i32", 4, { fill = state.axes.Value })
  state:exec(function()
    narrow:copy_from(wide)
  end)
end)
equal(rows[1].status, "ok")
contains(rows[2].reason, "do not fit")

-- The states above failed on purpose, which would make the exit code 1.
os.exit(true)
