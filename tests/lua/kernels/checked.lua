-- Launches a kernel that uses check.cuh, and fails unless it made checks and all of them held.
return function(kernel, launch, ...)
  local report = gpu.buffer("i32", 3, { fill = 0 })
  kernel:launch(launch, report, ...)
  local checks, failures, line = table.unpack(report:read())
  if checks == 0 or failures > 0 then
    error(("%d of %d checks failed, the first on line %d"):format(failures, checks, line), 2)
  end
  return checks
end
