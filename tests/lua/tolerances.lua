-- The default tolerances, from both sides: right kernels must pass them, and wrong ones must not.
local check = require "lib.check"

local function numbered(names)
  local numbers = {}
  for position, name in ipairs(names) do
    numbers[name] = position - 1
  end
  return numbers
end
local OPERATIONS =
  numbered { "dot", "relu", "gelu", "sparse_gelu", "masked", "sum", "softmax", "layernorm" }
local RIGHT = { "forward", "backward", "in_lanes", "fast_math" }
local WAYS = numbered {
  "forward",
  "backward",
  "in_lanes",
  "fast_math",
  "drops_the_end",
  "zeroes_small",
  "narrower_type",
  "scaled",
  "one_off",
}

-- What is stored, what is computed in, and a relative error that must be noticed.
local TYPES = {
  f16 = { "__half", "float", 0.02 },
  bf16 = { "__nv_bfloat16", "float", 0.08 },
  f32 = { "float", "float", 0.0005 },
  f64 = { "double", "double", 1e-9 },
}

-- The operation, the rows and width of its output, the terms in each sum, the inputs' range, and
-- the wrong ways that change its answer.
local ALL = "drops_the_end zeroes_small narrower_type scaled one_off"
local NO_SMALL = "drops_the_end narrower_type scaled one_off"
local CASES = {
  { "dot", 12, 12, 4096, 1, ALL },
  { "dot", 4, 4, 65536, 1, NO_SMALL },
  { "dot", 12, 12, 512, 20, NO_SMALL },
  { "dot", 12, 12, 512, 0.01, ALL },
  { "dot", 1, 1, 4096, 1, "drops_the_end one_off" },
  { "relu", 12, 12, 4096, 1, ALL },
  { "gelu", 12, 12, 4096, 1, ALL },
  { "sparse_gelu", 16, 16, 4096, 1, "drops_the_end scaled one_off" },
  { "masked", 12, 12, 1024, 1, ALL },
  { "sum", 1, 1, 200000, 1, "drops_the_end scaled one_off" },
  { "softmax", 2, 5003, 5003, 1, ALL },
  { "softmax", 2, 5003, 5003, 300, "zeroes_small narrower_type scaled one_off" },
  { "layernorm", 4, 4096, 4096, 50, ALL },
}

local mistakes, worst = {}, {}
for type, traits in pairs(TYPES) do
  local stored, computed, error = table.unpack(traits)
  local function kernel(...)
    return gpu.kernel { file = "kernels/numerics.cu", name = ("compute<%s, %s, %s>"):format(...) }
  end
  local compute, reference = kernel(stored, computed, stored), kernel(stored, "double", "double")
  for _, case in ipairs(CASES) do
    local operation, rows, width, terms, range, wrong = table.unpack(case)
    local ways = { table.unpack(RIGHT) }
    for way in wrong:gmatch "%S+" do
      ways[#ways + 1] = way
    end
    local lines = OPERATIONS[operation] < OPERATIONS.sum and rows + width or rows
    local x = gpu.buffer(type, lines * terms, { min = -range, max = range, seed = 1 })
    local function launch(with, y, way)
      with:launch(
        { grid = rows, block = 1 },
        y,
        x,
        width,
        terms,
        OPERATIONS[operation],
        WAYS[way],
        error
      )
    end
    local want = gpu.buffer("f64", rows * width)
    launch(reference, want, "forward")
    local results = check.rows(
      bench.axis.string("Way", ways),
      bench.option.run_once(),
      function(state)
        local y = gpu.buffer(type, rows * width)
        state:expect(y, want)
        state:exec(function()
          launch(compute, y, state.axes.Way)
        end)
      end
    )
    for position, row in ipairs(results) do
      worst[type] = math.max(worst[type] or 0, position <= #RIGHT and row.max_error or 0)
      if (row.status == "ok") ~= (position <= #RIGHT) then
        local name = ("%s %s of %d terms to %g, %s"):format(
          type,
          operation,
          terms,
          range,
          ways[position]
        )
        mistakes[#mistakes + 1] = name .. ": " .. (row.reason or "passed")
      end
    end
  end
  print(type, ("right kernels used %.0f%% of the tolerance"):format(100 * worst[type]))
end
assert(#mistakes == 0, table.concat(mistakes, "\n"))

-- The states above failed on purpose, which would make the exit code 1.
os.exit(true)
