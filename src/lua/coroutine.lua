-- Tells the host which coroutine runs, because Ctrl-C has to set its hook on that one.

---@type fun(thread: thread)
local set_running = ...
local create, resume, running = coroutine.create, coroutine.resume, coroutine.running
local close, status = coroutine.close, coroutine.status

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

---@param thread thread
---@param ok boolean
local function results_or_throw(thread, ok, ...)
  if ok then return ... end
  if status(thread) == "dead" then close(thread) end
  error(..., 0)
end

rawset(coroutine, "resume", watched_resume)
rawset(coroutine, "wrap", function(body)
  local thread = create(body)
  return function(...)
    return results_or_throw(thread, watched_resume(thread, ...))
  end
end)
