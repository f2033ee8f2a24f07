local check = require "lib.check"
local equal, contains = check.equal, check.contains

local n = 1003
local function launcher(name, x, y, state)
  local kernel = gpu.kernel { file = "kernels/planted.cu", name = name }
  return function()
    kernel:launch({ grid = 4, block = 256 }, x, y, state, n)
  end
end

-- `arrange(state, y, want, counter)` declares what to expect, by default y equal to want.
local function run(name, arrange)
  return check.rows(function(state)
    local x, y, want = gpu.buffer("f32", n), gpu.buffer("f32", n), gpu.buffer("f32", n)
    local counter = gpu.buffer("i32", 1, { fill = 0 })
    launcher("right", x, want, counter)()
    if not (arrange and arrange(state, y, want, counter)) then state:expect(y, want) end
    state:exec(launcher(name, x, y, counter))
  end)[1]
end

local row = run "right"
equal({ row.status, row.checked, row.max_error }, { "ok", n, 0.0 })

for name, cause in pairs {
  counter_in_buffer = "each run changes the buffer that is argument 3, so that may need state:restore",
  counter_in_variable = "a __device__ variable, which each run must reset",
  accumulates = "depends on what the buffer held before the run, so the buffer needs state:restore",
  accumulates_unless_nan = "the kernel reads its output",
  changes_its_input = "each run changes the buffer that is argument 1",
  wears_its_input = "by the end of the cold samples, though the first run was right",
  every_other_launch = "right in some runs only",
  skips_written = "skips work where that looks written",
  skips_if_first_is_right = "skips work where that looks written",
  leaves_the_end = "may not have written it",
  computes_nan = "the kernel computed that NaN",
  wrong_index = "more than rounding can explain",
} do
  row = run(name)
  assert(row.status == "failed" and not row.median and not row.checked, name)
  contains(row.reason, cause)
end

-- The advice is a cure.
row = run("counter_in_buffer", function(state, _, _, counter)
  state:restore(counter)
end)
equal({ row.status, row.checked }, { "ok", n })

-- Ten cold samples and their checks take 15 launches, and a batch takes many more.
for _, kind in ipairs { "batch", "graph" } do
  row = run("tires_after", function(state, _, _, counter)
    gpu
      .kernel({ file = "kernels/planted.cu", name = "tires_after" })
      :set_constant("launches", gpu.buffer("i32", 1024, { fill = 0 }))
    counter:fill(20)
    state:set_batched(kind == "batch")
    state:set_graph(kind == "graph")
  end)
  contains(row.reason, "wrong answer in a " .. kind)
end

-- With nothing expected, a kernel may work in place.
row = run("changes_its_input", function()
  return true
end)
assert(row.status == "ok" and row.median > 0 and row.batch and not row.checked)

-- A function as the judge.
local function judged_by(judge)
  return function(state, y, want, counter)
    state:expect(y, function(buffer)
      return judge(buffer:read(), want:read(), counter:read()[1])
    end)
    return true
  end
end
local function overlooks_nan(got, want)
  for i = 1, n do
    if math.abs(got[i] - want[i]) > 1e-3 then return false end
  end
  return true
end
equal(run("right", judged_by(overlooks_nan)).status, "ok")
contains(run("leaves_the_end", judged_by(overlooks_nan)).reason, "235 of 1003 elements are NaN")
contains(run("computes_nan", judged_by(overlooks_nan)).reason, "overlooked that")
contains(run("skips_written", judged_by(overlooks_nan)).reason, "wrote nothing")
row = run(
  "right",
  judged_by(function()
    return 0
  end)
)
contains(row.reason, "returned 0, and only true passes")
row = run(
  "compacts",
  judged_by(function(got, _, count)
    for i = 1, count do
      if not (got[i] > 0) then return false end
    end
    return count > n / 3
  end)
)
equal({ row.status, row.max_error or false }, { "ok", false })

for _, once in ipairs { false, true } do
  row = check.rows(function(state)
    state:set_run_once(once)
    state:expect(gpu.buffer("i32", 16), function()
      return true
    end)
    state:exec(function() end)
  end)[1]
  contains(row.reason, "wrote nothing")
end

-- Rotating buffers. `expected` says which outputs are checked, and `name(call)` what is launched.
local function rotate(expected, name)
  return check.rows(function(state)
    local x, want = gpu.buffer("f32", n), gpu.buffer("f32", n)
    launcher("right", x, want, nil)()
    local outputs, calls = { gpu.buffer("f32", n), gpu.buffer("f32", n), gpu.buffer("f32", n) }, 0
    for _, which in ipairs(expected) do
      state:expect(outputs[which], want)
    end
    state:exec(function()
      calls = calls + 1
      launcher(name(calls), x, outputs[(calls - 1) % 3 + 1], nil)()
    end)
  end)[1]
end
for _, expected in ipairs { { 1 }, { 3 }, { 1, 2, 3 } } do
  row = rotate(expected, function()
    return "right"
  end)
  equal({ row.status, row.checked }, { "ok", n * #expected })
end
row = rotate({ 1, 2, 3 }, function(call)
  return call % 3 == 0 and "wrong_index" or "right"
end)
contains(row.reason, "expect 3 of 3: wrong answer")

-- One call in a cycle is enough, and a call that is never repeated checks nothing that is timed.
row = rotate({ 1 }, function(call)
  return call % 9 == 1 and call > 1 and "wrong_index" or "right"
end)
contains(row.reason, "wrong answer")
row = check.rows(function(state)
  local x, y, calls = gpu.buffer("f32", n, { fill = 1 }), gpu.buffer("f32", n), 0
  local other = gpu.buffer("f32", n)
  state:expect(y, 2)
  state:exec(function()
    calls = calls + 1
    launcher("right", x, calls == 1 and y or other, nil)()
  end)
end)[1]
contains(row.reason, "only one call of the exec function passes the buffer")

-- The batch and the graph run each call as often as the cold samples do.
local count = gpu.kernel { source = "__global__ void count(int* ran, int which) { ran[which]++; }" }
local ran
row = check.rows(bench.option.graph(), function(state)
  local counts, calls = gpu.buffer("i32", 2, { fill = 0 }), 0
  state:exec(function()
    calls = calls + 1
    count:launch({ grid = 1, block = 1 }, counts, calls % 4 == 0 and 1 or 0)
  end)
  ran = counts:read()
end)[1]
assert(row.batch.samples > 100 and math.abs(ran[1] - 3 * ran[2]) <= 3, ran[1] .. " and " .. ran[2])

-- The states above failed on purpose, which would make the exit code 1.
os.exit(true)
