local check = require "lib.check"
local equal, contains, raises = check.equal, check.contains, check.raises
local axis, option = bench.axis, bench.option

local function field(rows, get)
  local values = {}
  for i, row in ipairs(rows) do
    values[i] = get(row)
  end
  return values
end

local function names(rows)
  return field(rows, function(row)
    return (row.name:gsub("Device=%d+ ?", ""))
  end)
end

local function nothing(state)
  state:exec(function() end)
end

-- Axes: the first varies fastest, zipped ones advance together, and `where` filters.
local rows = check.rows(
  option.is_cpu_only(),
  axis.power_of_two("N", { 1, 3 }),
  axis.zip(axis.string("S", { "a", "b" }), axis.add_float64_axis("X", { 0.5, 2 })),
  bench.where(function(axes)
    return axes.N ~= 8 or axes.S ~= "a"
  end),
  function(state)
    equal(state:get_int64 "N", state.axes.N)
    equal(
      { state:get_float64_or_default("N", 7), state:get_string_or_default("T", "t") },
      { 7, "t" }
    )
    raises("type", "use get_int64", state.get_string, state, "N")
    raises("value", "did you mean 'N'", state.get_int64, state, "n")
    assert(not state:has_device() and state:get_device() == nil)
    nothing(state)
  end
)
equal(names(rows), { "N=2^1 S=a X=0.5", "N=2^1 S=b X=2", "N=2^3 S=b X=2" })
equal(
  { rows[3].benchmark, rows[3].axes.N, rows[3].axes.X, rows[3].samples },
  { "bench1", 8, 2.0, 10 }
)

raises("value", "is empty", axis.int64, "N", {})
raises("type", "'1.5' is of type float64", axis.int64, "N", { 1.5 })
raises("type", "as one list", axis.int64, "N", 1, 2)
raises("value", "only its flag takes percent", option.throttle_threshold, 75)
raises("value", "not an exponent", axis.power_of_two, "N", { 1024 })
raises("value", "equally long", axis.zip, axis.int64("A", { 1 }), axis.int64("B", { 1, 2 }))
raises(
  "value",
  "is repeated",
  bench.register,
  axis.int64("A", { 1 }),
  axis.int64("A", { 2 }),
  nothing
)
raises("value", "did you mean 'stdrel'", option.stopping_criterion, "stdrell")
raises("value", "did you mean 'max-error'", option.criterion_param_float64, "max-eror", 0.1)
raises("value", "above 0", option.batch_target_time, 0)
raises("type", "cannot be called", bench.State)

-- Decorators: the outermost applies first, and all before register's own.
local function decorated(state)
  equal({ state:get_min_samples(), state:get_timeout() }, { 12, 0.5 })
  state:set_min_samples(13)
  nothing(state)
end
assert(
  axis.int64("A", { 1, 2 })(option.min_samples(11)(axis.int64("B", { 3 })(decorated))) == decorated
)
assert(
  bench.register("outer", axis.int64("C", { 4 }), option.set_min_samples(12))(decorated)
    == decorated
)
raises("usage", "already registered", option.run_once(), decorated)
rows = bench.run_all_benchmarks {
  "-q",
  "--timeout",
  "500ms",
  "-d",
  "cpu",
  "--stopping-criterion",
  "sample-count",
  "--target-samples",
  "1",
}
equal(names(rows), { "A=1 B=3 C=4", "A=2 B=3 C=4" })
equal(rows[1].samples, 13)
equal(#bench.run_all_benchmarks { "-q" }, 0)

local seen = 0
local chained = bench.register(nothing):set_name("chained"):set_is_cpu_only(true)
chained:add_int64_axis("A", { 1, 2 }):add_string_axis("B", { "x", "y" }):zip_axes("A", "B")
chained:set_stopping_criterion(function(samples)
  seen = #samples
  return #samples == 25
end)
rows = bench.run_all_benchmarks { "-q", "-b", "chain*" }
equal(
  { chained:get_name(), names(rows), rows[2].samples, seen },
  { "chained", { "A=1 B=x", "A=2 B=y" }, 25, 25 }
)
raises("value", "-b matches nothing", bench.run_all_benchmarks, { "-b", "absent" })
raises("value", "--no-such-flag", bench.run_all_benchmarks, { "--no-such-flag" })
raises("type", "a list of flags", bench.run_all_benchmarks, "-q")

-- On a device: setup once, prepare for each state, and a state's buffers end with it.
local saxpy = gpu.kernel { file = "../../scripts/kernels/saxpy.cu" }
local x, last, setups, sums = nil, nil, 0, {}
local function launch(z, stream)
  saxpy:launch({ grid = 16, block = 256, stream = stream }, #z, 1, x, x, z)
end
rows = check.rows(
  axis.int64("Skip", { 0, 1, 2 }),
  option.graph(true),
  bench.setup(function()
    x, setups = gpu.buffer("f32", 4096), setups + 1
  end),
  bench.prepare(function(axes)
    return axes.Skip * 10, nil, "third"
  end),
  function(state, tenfold, _, third)
    equal({ tenfold, third }, { state.axes.Skip * 10, "third" })
    last = gpu.buffer("f32", 4096)
    table.insert(sums, last:sum())
    state:skip(state.axes.Skip == 1 and "not today" or "")
    state:add_element_count(4096, "Elements")
    state:add_global_memory_reads(1000)
    state:add_flops(8192)
    state:exec(function(handle)
      launch(last, handle:get_stream())
    end)
    state:add_summary("Label", "mine")
  end
)
equal(
  { setups, rows[2].status, rows[2].reason, rows[2].mean or false },
  { 1, "skipped", "not today", false }
)
assert(sums[1] == sums[3] and sums[1] ~= x:sum())
raises("usage", "its state ended", last.sum, last)
local row = rows[3]
equal({ row.summaries.Elements, row.summaries.Label }, { 4096, "mine" })
assert(
  row.summaries["GlobalMem BW"] == 1000 / row.mean and row.summaries["FLOP/s"] == 8192 / row.mean
)
for _, times in ipairs { row, row.batch, row.graph } do
  assert(times.samples >= 10 and times.noise >= 0 and times.interval[1] <= times.interval[2])
  assert(0 < times.min and times.min <= times.median and times.median <= times.max)
end

local z = gpu.buffer("f32", 4096)
assert(bench.time(function()
  launch(z)
end).median > 0)
raises("usage", "sync = true", bench.time, function()
  z:read(0, 1)
end)
raises("usage", "sync = true", bench.time, function()
  gpu.buffer("f32", 1)
end)
row = bench.time(function()
  launch(z, gpu.stream())
  equal(z:read(0, 1)[1], 2 * x:read(0, 1)[1])
end, { sync = true })
assert(not row.batch)
contains(table.concat(row.notes, " "), "round-trips")

local kept
row = bench.time(function(_, timer)
  kept = timer
  raises("usage", "has not been started", timer.pause, timer)
  timer:start()
  launch(z)
  timer:pause()
  raises("usage", "it is paused", timer.pause, timer)
  timer:resume()
  timer:stop()
end, { timer = true })
assert(row.status == "ok" and not row.batch)
raises("usage", "has returned", kept.start, kept)
raises("usage", "timer:start()", bench.time, function() end, { timer = true })
raises("value", "do not go together", bench.time, function() end, { timer = true, batched = true })
raises("usage", "cannot start inside", bench.time, function()
  bench.time(function() end)
end)

local thrown = {}
assert(select(
  2,
  pcall(bench.time, function()
    error(thrown)
  end)
) == thrown)

-- A configuration that the device cannot take is skipped, and the run still succeeds.
rows = check.rows(axis.int64("Block", { 32, 2048 }), function(state)
  state:exec(function()
    saxpy:launch({ grid = 1, block = state.axes.Block }, 0, 1, nil, nil, nil)
  end)
end)
equal({ rows[1].status, rows[2].status }, { "ok", "skipped" })
contains(rows[2].reason, "2048 threads")

-- A list on the command line is split outside brackets and quotes.
bench.register("tiles", option.is_cpu_only(), axis.string("T", { "a" }), nothing)
rows = bench.run_all_benchmarks { "-q", "--run-once", "-a", "T=[S<4,8>,'a,b']" }
equal({ #rows, rows[1].axes.T, rows[2].axes.T }, { 2, "S<4,8>", "a,b" })

-- On the host's clock, a pause is left out.
rows = check.rows(option.is_cpu_only(), function(state)
  state:exec(function(_, sample)
    sample:start()
    sample:pause()
    timer.sleep(0.01)
    sample:resume()
  end, { timer = true })
end)
assert(rows[1].min < 0.01)
