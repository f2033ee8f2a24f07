local check = require "lib.check"
local equal, raises = check.equal, check.raises

local count, cpu = gpu.device_count(), gpu.device "cpu"
local all = gpu.devices()
equal(#all, count + #gpu.devices "/device:CPU:*")
equal(all[count + 1], cpu)
equal(#gpu.devices "/gpu:*", count)
equal(#gpu.devices "/job:worker", 0)

local full = "/job:localhost/replica:0/task:0/device:CPU:0"
for _, name in ipairs { "cpu:0", "CPU:0", "/cpu:0", "/device:CPU:0", full, cpu } do
  assert(gpu.device(name) == cpu)
end
equal({ cpu.id, cpu.kind, cpu.index, cpu.full_name }, { "cpu:0", "cpu", 0, full })
check.contains(gpu.get_device_properties(cpu).name, "emulation")

for index = 0, count - 1 do
  local properties = gpu.get_device_properties(index)
  assert(properties.kind == "gpu" and properties.major >= 5 and properties.peak_bandwidth > 0)
  for _, name in ipairs { "gpu:" .. index, "cuda:" .. index, "/gpu:" .. index, properties.uuid } do
    assert(gpu.device(name) == all[index + 1])
  end
end

raises("index", "count is " .. count, gpu.device, count)
raises("index", "count is " .. count, gpu.device, -1)
raises("index", "gpu:" .. count, gpu.get_device_properties, "gpu:" .. count)
raises("value", "'gpu1' is not a device name", gpu.device, "gpu1")
raises("value", "float", gpu.device, 1.0)
raises("value", "several devices", gpu.device, "/device:CPU:*")
raises("not_found", full, gpu.device, "/device:TPU:0")
raises("not_found", "GPU-ffffffff", gpu.device, "GPU-ffffffff")
raises("type", "a table", gpu.device, {})

local localities = gpu.get_device_localities { "cpu", all[1] }
equal({ localities[1].device, localities[2].device }, { full, all[1].full_name })
assert(#localities[1].cpus > 0 and #localities[1].links == 0 and localities[1].bus_id == 0)
raises("not_found", "/gpu:99", gpu.get_device_localities, { "cpu", "/gpu:99" })

gpu.set_device "cpu"
assert(gpu.device() == cpu)

-- An error is a value that knows its place, and prints and joins as text.
local line = debug.getinfo(1, "l").currentline + 2
local _, e = pcall(function()
  return gpu.cdiv(1, 0)
end)
equal(e.message, "cdiv cannot divide 1 by 0")
check.contains("" .. e, ("devices.lua:%d: cdiv cannot"):format(line))
equal({ gpu.cdiv(2 ^ 20, 1000), gpu.sizeof "bf16" }, { 1049, 2 })
assert(require("moonwarp").gpu == gpu)
