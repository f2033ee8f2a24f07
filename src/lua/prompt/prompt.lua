-- The parts of the REPL that need Lua's debug library or its standard input.

local getupvalue, upvaluejoin = debug.getupvalue, debug.upvaluejoin
local metatable_of, sethook = debug.getmetatable, debug.sethook
local create, resume = coroutine.create, coroutine.resume
local error, rawget, stdin = error, rawget, io.stdin

local MAX_STEPS = 5000000

local prompt = {
  -- For each top-level local, a function that returns it and has it as its one upvalue.
  ---@type table<string, function>
  locals = {},
  ---@type table<string, boolean>
  is_constant = {},
  -- A function for each `<close>` variable, which closes it.
  ---@type function[]
  closers = {},
}

---@param name string
---@param read fun(): any
---@param attribute? "const"|"close"
function prompt.keep(name, read, attribute)
  local value = read()
  if attribute == "close" and value then
    local close = rawget(metatable_of(value) or {}, "__close")
    if not close then error("variable '" .. name .. "' got a non-closable value", 2) end
    prompt.closers[#prompt.closers + 1] = function()
      close(value)
    end
  end
  -- The compiler may have folded a constant into `read`, which then has no upvalue.
  prompt.locals[name] = attribute and function()
    return value
  end or read
  prompt.is_constant[name] = attribute ~= nil
end

---Makes a chunk's upvalues the locals of earlier chunks.
---@param chunk function
function prompt.join(chunk)
  for position = 1, 255 do
    local name = getupvalue(chunk, position)
    if not name then return end
    if prompt.locals[name] then upvaluejoin(chunk, position, prompt.locals[name], 1) end
  end
end

---As `pcall`, but gives up on a function that runs for long.
---@param body function
function prompt.call_briefly(body, ...)
  local thread = create(body)
  local function give_up()
    -- From now on at every step, so that no `pcall` can carry on.
    sethook(thread, give_up, "", 1)
    error("it ran for too long", 0)
  end
  sethook(thread, give_up, "", MAX_STEPS)
  return resume(thread, ...)
end

---Through Lua's own file, so that `io.read` gets the lines after it.
function prompt.read_line()
  return stdin:read("L")
end

return prompt
