-- Timer:paused, given the function that pauses a timer and returns the guard that resumes it.

-- It uses no global: by the time it is loaded, a script may have a `type` of its own.
---@type (fun(timer: Timer, wait_for: any, body: function?): any), (fun(value: any): boolean)
local pause, is_function = ...

return function(timer, wait_for, body)
  if body == nil and is_function(wait_for) then
    wait_for, body = nil, wait_for
  end
  local guard = pause(timer, wait_for, body)
  if body == nil then return guard end
  local _ <close> = guard
  return body()
end
