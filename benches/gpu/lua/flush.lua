-- Times each workload after each of moonwarp's flushes, and after a flush of this script's own.
local workloads, arrange = require "workloads"(arg[1])
local read = gpu.kernel { file = "../../../src/cli/selftest.cu", name = "selftest_read" }
local FLUSH_L2 = { memset = true, clean = "clean", read = false, none = false }

-- A read of four times the L2 leaves no dirty lines in it.
local function evictor()
  local vectors = 4 * gpu.get_device_properties().l2_cache_size // 16
  local other, sink = gpu.buffer("f32", 4 * vectors, { fill = 1 }), gpu.buffer("f32", 1)
  return function()
    read:launch({ grid = gpu.cdiv(vectors, 256), block = 256 }, other, vectors, sink)
  end
end

bench.register {
  "flush",
  bench.axis.string("Flush", { "memset", "clean", "read", "none" }),
  workloads,
  function(state)
    local launch = arrange(state.axes.Workload)
    local evict = state.axes.Flush == "read" and evictor()
    state:set_flush_l2(FLUSH_L2[state.axes.Flush])
    state:exec(function(_, timer)
      if evict then evict() end
      timer:start()
      launch()
      timer:stop()
    end, { timer = true })
  end,
}
