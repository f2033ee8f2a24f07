local check = require "lib.check"
local json = require "moonwarp.json"

local text = '{"big":9007199254740993,"empty":[],"float":1.0,"list":[1,null,"é\\n"],"none":{}}'
check.equal(json.encode(json.decode(text)), text)
check.equal(json.decode("\u{feff}[0.1]\r\n"), { 0.1 })
assert(json.decode('{"a":null}').a == nil and json.decode("[null]")[1] == json.null)
check.equal(json.encode({ 1 }, { pretty = true }), "[\n  1\n]")

local cycle = {}
cycle.self = cycle
check.raises("value", "holds itself", json.encode, cycle)
local doubled = {}
for _ = 1, 100 do
  doubled = { doubled, doubled }
end
check.raises("value", "more than 100000000 values", json.encode, doubled)
check.raises("value", "is UTF-8", json.encode, { ["\xfe"] = 1 })
check.raises("value", "neither", json.encode, { 1, 2, x = 3 })
check.raises("value", "JSON has no", json.encode, 0 / 0)
check.raises("type", "a function", json.encode, { print })
check.raises("value", "line 2", json.decode, "[1,\n]")
