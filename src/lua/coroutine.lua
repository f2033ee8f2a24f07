-- Tells the host which coroutine runs, because Ctrl-C has to set its hook on that one.

---@type fun(thread: thread)
local set_running = ...
local create, resume, running = coroutine.create, coroutine.resume, coroutine.running
local close, status = coroutine.close, coroutine.status
-- A script may use these names for globals of its own.
local error, select, type = error, select, type

local function back(...)
  set_running((running()))
  return ...
end

---@param thread thread
local function watched_resume(thread, ...)
  if type(thread) ~= "thread" then error("bad argument #1 to 'resume' (coroutine expected)", 2) end
  set_running(thread)
  return back(resume(thread, ...))
end

---Its `__close` handlers run on the coroutine itself.
---@param ... thread
local function watched_close(...)
  local thread = select("#", ...) == 0 and running() or ...
  if type(thread) ~= "thread" then error("bad argument #1 to 'close' (coroutine expected)", 2) end
  if status(thread) == "normal" then error("cannot close a normal coroutine", 2) end
  set_running(thread)
  return back(close(thread))
end

---@param thread thread
---@param ok boolean
local function results_or_throw(thread, ok, ...)
  if ok then return ... end
  if status(thread) == "dead" then
    local is_closed, last_thrown = watched_close(thread)
    if not is_closed then error(last_thrown, 0) end
  end
  error(..., 0)
end

rawset(coroutine, "resume", watched_resume)
rawset(coroutine, "close", watched_close)
rawset(coroutine, "wrap", function(body)
  if type(body) ~= "function" then error("bad argument #1 to 'wrap' (function expected)", 2) end
  local thread = create(body)
  return function(...)
    return results_or_throw(thread, watched_resume(thread, ...))
  end
end)
