-- bench.search, on costs whose optimum is known.
local check = require "lib.check"

local function range(last)
  local values = {}
  for value = 1, last do
    values[value] = value
  end
  return values
end

-- Twelve axes of ten values, and whatever else is given.
local function vast(options)
  for at = 1, 12 do
    table.insert(options, bench.axis.int64("A" .. at, range(10)))
  end
  return options
end

local function path(trials)
  local steps = {}
  for at, trial in ipairs(trials) do
    steps[at] = ("%d,%d,%s"):format(trial.axes.X, trial.axes.Y, trial.axes.Kind)
  end
  return table.concat(steps, " ")
end

local function bowl(options)
  table.insert(options, bench.axis.int64("X", range(40)))
  table.insert(options, bench.axis.int64("Y", range(40)))
  table.insert(options, bench.axis.string("Kind", { "a", "b", "c" }))
  table.insert(options, function(axes)
    if axes.X > 30 then return nil end
    return (axes.X - 23) ^ 2 + (axes.Y - 11) ^ 2 + (axes.Kind == "b" and -50 or 0)
  end)
  return bench.search(options)
end

-- It finds the optimum of 4,800 points, tries none twice, and learns where trials fail.
local best, trials = bowl { budget = 80 }
assert(best and best.cost <= -48 and best.axes.Kind == "b" and #trials == 80)
local seen, failures = {}, 0
for step in path(trials):gmatch "%S+" do
  assert(not seen[step], step)
  seen[step] = true
end
for at = 21, 80 do
  failures = failures + (trials[at].cost and 0 or 1)
end
assert(failures <= 8, "chance would fail 15 times, and this did " .. failures)

-- A seed repeats it, and a larger budget begins as a smaller one does.
local function tried(options)
  return path(select(2, bowl(options)))
end
assert(tried { budget = 30, seed = 7 } == tried { budget = 30, bench.option.seed(7) })
assert(tried { budget = 30, seed = 7 } ~= tried { budget = 30, seed = 8 })
assert(path(trials):find(tried { budget = 30 }, 1, true) == 1)
assert(tried { budget = 1, start = { X = 3, Y = 4, Kind = "c" } } == "3,4,c")
assert(tried({ budget = 1, start = { Y = 4 }, bench.where(function(axes)
  return axes.X == 9
end) }):find "^9,4,")

-- A budget beyond the space, or none, tries just what the conditions keep.
local function on_diagonal(axes)
  return axes.X == axes.Y and axes.Kind == "a"
end
for _, budget in ipairs { 1000, "1h", "none" } do
  assert(#select(2, bowl { budget = budget, bench.where(on_diagonal) }) == 40)
end
best, trials = bench.search {
  bench.axis.int64("X", { 1, 2 }),
  budget = 5,
  function()
    return 0 / 0
  end,
}
assert(best == nil and #trials == 2)

-- Zipped axes move together.
local pair = bench.axis.zip(
  bench.axis.int64("A", { 3, 1, 2 }),
  bench.axis.string("B", { "three", "one", "two" })
)
best = assert(bench.search {
  pair,
  budget = 3,
  objective = function(axes)
    return axes.A
  end,
})
assert(best.axes.B == "one")

-- One point in a million meets these six conditions.
local sparse = vast {
  budget = 30,
  function(axes)
    return axes.A1
  end,
}
for at = 1, 11, 2 do
  table.insert(
    sparse,
    bench.where(function(axes)
      return axes["A" .. at] == axes["A" .. at + 1]
    end)
  )
end
best, trials = bench.search(sparse)
assert(best and best.cost == 1 and #trials == 30)

local function free()
  return 0
end
local never = bench.where(function()
  return false
end)
check.raises(
  "value",
  "none of the 4800 configurations meets the where condition",
  bowl,
  { budget = 5, never }
)
check.raises("value", "drawn at random meets", bench.search, vast { budget = 5, never, free })
check.raises("value", "search them under a budget", bench.search, vast { free })
check.raises("value", "a whole number from 1, or a time", bowl, { budget = 2.5 })
check.raises(
  "value",
  "does not meet the where",
  bowl,
  { budget = 5, start = { X = 1, Y = 2 }, bench.where(on_diagonal) }
)
check.raises("value", "it needs one function", bench.search, { pair })
check.raises("type", "a number or nil at [A=", bench.search, {
  pair,
  function()
    return "fast"
  end,
})
