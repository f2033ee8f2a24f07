-- A call of the wrong shape says what the right one is, and none takes the host down.
local check = require "lib.check"

check.raises("type", "keys among file, source", gpu.kernel, "k.cu")
check.raises("value", "an item has no key", gpu.kernel, { "k.cu" })
check.raises("value", "text in UTF-8", gpu.kernel, { source = "\xff" })
check.raises("value", "text in UTF-8", bench.axis.string, "A", { "\xff" })
check.raises("type", "as in { BLOCK = 64 }", gpu.kernel, { source = "", defines = "N=1" })
check.raises("value", "as in { BLOCK = 64 }", gpu.kernel, { source = "", defines = { "N=1" } })
check.raises("type", "gpu.buffer(type, count", gpu.buffer, { type = "f32", count = 4 })
check.raises("value", "has the key 'name'", bench.register, { name = "a", print })
check.raises("value", "item 2 is nil", bench.axis.int64, "N", { 1, nil, 3 })

check.raises("value", "at most 1 MiB", function()
  local doubled = gpu.struct { { "f32", 1 } }
  for _ = 1, 100 do
    doubled = gpu.struct { doubled, doubled }
  end
end)

local last = select(2, pcall(gpu.cdiv, 1, 0))
local key = setmetatable({}, {
  __tostring = function()
    error(last)
  end,
})
for _ = 1, 50000 do
  last = select(2, pcall(gpu.kernel, { [key] = true }))
end
check.contains(last, "cannot divide")
check.contains(help(("x"):rep(1e7)), "no help on this string")

-- The object is not counted among a method's arguments.
local chrono = timer.new()
check.raises("type", "argument 1 of tick", chrono.tick, chrono)
check.raises("type", "object:elapsed(...)", chrono.elapsed)
local row = check.rows(function(state)
  check.raises("type", "argument 1 of exec", state.exec, state, nil)
  check.raises("type", "object:exec(...)", state.exec, print)
  check.raises("type", "object:tune(...)", state:get_benchmark().tune, "N")
  state:skip "done"
end)[1]
check.equal(row.reason, "done")

row = check.rows(function(state)
  state:expect(gpu.buffer("f32", 1), function(buffer)
    local got = buffer:read()[1]
    return got == got, "it holds NaN"
  end)
  state:exec(function() end)
end)[1]
check.contains(row.reason, "wrong answer: it holds NaN")

-- As in plain Lua, a wrapped coroutine throws the last of its errors.
local function closing()
  local _ <close> = setmetatable({}, {
    __close = function()
      error("second", 0)
    end,
  })
  error "first"
end
check.equal({ pcall(coroutine.wrap(closing)) }, { false, "second" })
check.equal({ coroutine.close(coroutine.create(print)) }, { true })

-- A state above failed on purpose, which would make the exit code 1.
os.exit(true)
