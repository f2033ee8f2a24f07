-- Assertions that the conformance scripts share.
local check = {}

local function show(value)
  if type(value) ~= "table" then return tostring(value) end
  local parts = {}
  for i, item in ipairs(value) do
    parts[i] = show(item)
  end
  return "{" .. table.concat(parts, ", ") .. "}"
end

-- Lists are compared by their items, and 1 differs from 1.0.
function check.equal(got, want)
  if show(got) ~= show(want) then error(("got %s, want %s"):format(show(got), show(want)), 2) end
end

function check.contains(text, part)
  if not tostring(text):find(part, 1, true) then error(("no %q in %q"):format(part, text), 2) end
end

function check.raises(kind, part, fn, ...)
  local ok, e = pcall(fn, ...)
  if ok then error("no error was raised", 2) end
  if e.kind ~= kind or not e.message:find(part, 1, true) then
    error(("got %s error %q, want %s with %q"):format(e.kind, tostring(e), kind, part), 2)
  end
end

-- Registers and runs one benchmark on the current device, briefly, and returns its rows.
function check.rows(...)
  bench.register(bench.option.stopping_criterion "sample-count", ...)
  return bench.run_all_benchmarks {
    "-q",
    "-d",
    tostring(gpu.device()),
    "--target-samples",
    "10",
    "--batch-target-time",
    "1ms",
  }
end

return check
