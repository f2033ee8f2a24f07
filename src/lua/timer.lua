-- Timer:paused, given the function that pauses a timer and returns the guard that resumes it.

---@type fun(timer: Timer, wait_for: any, body: function?): any
local pause = ...

return function(timer, wait_for, body)
  if body == nil and type(wait_for) == "function" then
    wait_for, body = nil, wait_for
  end
  local guard = pause(timer, wait_for, body)
  if body == nil then return guard end
  local _ <close> = guard
  return body()
end
