-- The kernels of one file with the same settings share its variables.
local check = require "lib.check"
local equal = check.equal

local one = { grid = 1, block = 1 }

-- Each test has a program of its own, by a define that nothing reads.
local function program(test)
  return function(name)
    return gpu.kernel { file = "kernels/shared_variables.cu", name = name, defines = { TEST = test } }
  end
end

local function result_of(kernel)
  local out = gpu.buffer("i32", 1)
  kernel:launch(one, out)
  return out:read()[1]
end

-- A kernel that is made later finds the values, and other settings make another program.
local kernel = program(1)
kernel("put<7>"):launch(one)
equal(result_of(kernel "get"), 7)
equal(result_of(program(2) "get"), 1)
local other_spelling = "./kernels/../kernels/shared_variables.cu"
equal(result_of(gpu.kernel { file = other_spelling, name = "get", defines = { TEST = 1 } }), 7)
kernel("put<1>"):launch(one)
equal(result_of(kernel "get"), 1)

-- An address in one variable points at the other, whichever kernel took it.
kernel = program(3)
local choose, raise, read = kernel "choose_second", kernel "raise_second", kernel "read_chosen"
equal(result_of(read), 10)
choose:launch(one)
raise:launch(one)
equal(result_of(read), 21)

-- A constant is set for all, and so is an instance of a variable template.
kernel = program(4)
kernel("read_offset<1>"):set_constant("offset", 5)
equal(result_of(kernel "read_offset<-1>"), -5)
kernel("read_factor<1>"):set_constant("factor<float>", 3)
equal({ result_of(kernel "read_factor<-1>"), result_of(kernel "read_offset<1>") }, { -3, 5 })
check.raises("not_found", "fator<float>", function()
  kernel("read_factor<1>"):set_constant("fator<float>", 3)
end)

-- So are a function's static variable, and one that a macro declares.
kernel = program(5)
local by_one, by_two = kernel "count<1>", kernel "count<2>"
equal({ result_of(by_one), result_of(by_two) }, { 101, 203 })

-- Within a sample, in a batch and in a graph, with a constant that the sample sets.
kernel = program(6)
local plus, minus = kernel "read_offset<1>", kernel "read_offset<-1>"
local row = check.rows(bench.option.graph(), function(state)
  local put, get = kernel "put<9>", kernel "get"
  local first, second, third = gpu.buffer("i32", 1), gpu.buffer("i32", 1), gpu.buffer("i32", 1)
  local four = gpu.buffer("i32", 1, { fill = 4 })
  state:expect(first, 9)
  state:expect(second, 4)
  state:expect(third, -4)
  state:exec(function()
    plus:set_constant("offset", four)
    put:launch(one)
    get:launch(one, first)
    plus:launch(one, second)
    minus:launch(one, third)
  end)
end)[1]
equal({ row.status, row.checked }, { "ok", 3 })
