-- Turns a file from workloads.py into launches.
local json = require "moonwarp.json"

-- Every byte is 0x3f, as in the peers' buffers, because a kernel's time can depend on its data.
local FILL = string.unpack("f", "\x3f\x3f\x3f\x3f")

---Compiles the kernels. Returns an axis of the workloads' names, and a function that allocates
---one workload's buffers and returns its launch.
---@param path string
---@return Modifier axis
---@return fun(name: string): fun() arrange
return function(path)
  local file <close> = assert(io.open(path))
  local names, workloads = {}, {}
  for i, workload in ipairs(json.decode(file:read "a")) do
    workload.compiled = gpu.kernel { file = workload.file, name = workload.kernel }
    workload.compiled:info()
    names[i], workloads[workload.name] = workload.name, workload
  end

  local function arrange(name)
    local workload, arguments = workloads[name], {}
    for i, argument in ipairs(workload.arguments) do
      local is_buffer = type(argument) == "table"
      arguments[i] = is_buffer and gpu.buffer("f32", argument.floats, { fill = FILL }) or argument
    end
    local shape = { grid = workload.grid, block = workload.block }
    return function()
      workload.compiled:launch(shape, table.unpack(arguments))
    end
  end
  return bench.axis.string("Workload", names), arrange
end
