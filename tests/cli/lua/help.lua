-- Prints the name of everything in the live API, and checks that `help` knows each value.

local function report(name, value)
  if value ~= nil and type(value) ~= "userdata" then
    assert(help(value) == help(name), name .. ": its value and its name have different help")
  end
  assert(not help(name):find("^There is no help"), name .. " has no help")
  print(name)
end

local function walk(name, value)
  report(name, value)
  if type(value) ~= "table" or getmetatable(value) then return end
  for key, member in pairs(value) do
    walk(name .. "." .. key, member)
  end
end

for name, module in pairs(require "moonwarp") do
  walk(name, module)
end
walk("json", require "moonwarp.json")

-- mlua keeps methods in `__index`, or if there are fields too, in the tables that it closes over.
local function walk_object(object)
  local metatable = debug.getmetatable(object)
  local class, index = metatable.__name, metatable.__index
  assert(help(object) == help(class), class .. ": an object and its class have different help")
  local tables = { __index = index }
  for position = 1, type(index) == "function" and debug.getinfo(index).nups or 0 do
    local name, upvalue = debug.getupvalue(index, position)
    tables[name] = upvalue
  end
  for name, members in pairs(tables) do
    for key, member in pairs(type(members) == "table" and members or {}) do
      if name == "field_getters" then
        report(class .. "." .. key)
      else
        report(class .. ":" .. key, member)
      end
    end
  end
end

-- A plain result is matched to its class by having just that class's fields.
local function is_documented_as(class, result)
  assert(help(result) == help(class), "a " .. class .. " has other fields than its documentation")
end

local kernel = gpu.kernel { source = "__global__ void nothing() {}" }
local objects = { gpu.device(), gpu.buffer("f32", 1), gpu.stream(), kernel, timer.new() }
objects[#objects + 1] = gpu.callable { source = "void idle() {}", name = "idle" }
objects[#objects + 1] = proc.spawn { "true" }
objects[#objects + 1] = bench.register(bench.option.run_once(), function(state)
  objects[#objects + 1] = state
  state:exec(function(launch, sample_timer)
    objects.launch, objects.sample_timer = launch, sample_timer
    sample_timer:start()
    kernel:launch { grid = 1, block = 1 }
    sample_timer:stop()
  end, { timer = true })
end)
is_documented_as("Row", bench.run_all_benchmarks({ "--quiet" })[1])
is_documented_as(
  "Row",
  bench.time(function()
    kernel:launch { grid = 1, block = 1 }
  end)
)
is_documented_as("DeviceProperties", gpu.get_device_properties())
is_documented_as("Locality", gpu.get_device_localities("cpu")[1])
is_documented_as("KernelInfo", kernel:info())
for _, object in pairs(objects) do
  walk_object(object)
end
