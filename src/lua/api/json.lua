---@meta moonwarp.json

---Reads and writes JSON. Get it with `local json = require "moonwarp.json"`.
local json = {}

---Stands for a null in a list, which nil would cut short.
---@type lightuserdata
json.null = nil

---@class JsonOptions
---@field pretty? boolean Indents the text.

---Writes a value as JSON, with sorted keys. A table is a list with no nil in it, or has only string
---keys. An empty one is `{}`, unless `decode` made it from `[]`. It writes at most 127 levels and
---100 million values.
---@param value any
---@param options? JsonOptions
---@return string
function json.encode(value, options) end

---Reads JSON. A null is nil in an object, and `json.null` in a list.
---@param text string
---@return any
function json.decode(text) end

return json
