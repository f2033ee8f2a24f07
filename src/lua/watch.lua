-- Tells the host of all that a script reads and writes through Lua's own library.

---@class moonwarp.WatchHost
---@field around fun(original: function, before: function): function
---@field read_file fun(path: string): string?
---@field read_variable fun(name: string)
---@field wrote fun(path: string)
---@field begin_command fun(command: string): string
---@field end_command fun()
---@field got fun(stream: string, ...: any)

---@type moonwarp.WatchHost, table
local host, proc = ...
local got, read_file, wrote = host.got, host.read_file, host.wrote
-- A script may use these names for globals of its own.
local ipairs, rawset, tostring, type = ipairs, rawset, tostring, type
local concat, find, input = table.concat, string.find, io.input

---The stream behind each open file that is not a plain one.
---@type table<any, string?>
local streams = setmetatable({ [io.stdin] = "standard input" }, { __mode = "k" })

---`before` sees a call's arguments. It may return a function, through which the results then pass.
---@param owner table
---@param key string|integer
---@param before fun(...: any): function?
local function watch(owner, key, before)
  rawset(owner, key, host.around(owner[key], before))
end

---@param stream string?
local function noting_results(stream)
  return stream and function(...)
    got(stream, ...)
    return ...
  end
end

---@param stream string?
local function noting_lines(stream)
  local note = noting_results(stream)
  return note
    and function(next_line, ...)
      return function()
        return note(next_line())
      end, ...
    end
end

---@param stream string?
local function noting_file(stream)
  return stream and function(...)
    if ... then streams[...] = stream end
    return ...
  end
end

---@param path any
---@return string? stream
local function opens(path)
  return type(path) == "string" and read_file(path) or nil
end

---@param path any
local function writes(path)
  if type(path) == "string" then wrote(path) end
end

watch(io, "open", function(path, mode)
  mode = tostring(mode or "r")
  if find(mode, "[wa+]") then writes(path) end
  return noting_file((find(mode, "r") or find(mode, "a%+")) and opens(path) or nil)
end)
watch(io, "input", function(path)
  return noting_file(opens(path))
end)
watch(io, "lines", function(path)
  return noting_lines(path == nil and streams[input()] or opens(path))
end)
watch(io, "read", function()
  return noting_results(streams[input()])
end)
watch(getmetatable(io.stdin).__index, "read", function(file)
  return noting_results(streams[file])
end)
watch(getmetatable(io.stdin).__index, "lines", function(file)
  return noting_lines(streams[file])
end)
watch(io, "output", writes)
watch(os, "rename", function(_, target)
  writes(target)
end)
watch(os, "getenv", function(name)
  if type(name) == "string" then host.read_variable(name) end
end)

---@param path any
local function loads(path)
  local stream = path == nil and streams[io.stdin] or opens(path)
  -- What a chunk from a pipe holds cannot be seen, so it never counts as the same.
  if stream then got(stream, math.random(0)) end
end
watch(_G, "dofile", loads)
watch(_G, "loadfile", loads)
watch(package, "loadlib", loads)
for position = 2, #package.searchers do
  watch(package.searchers, position, function()
    return function(...)
      local _, path = ...
      opens(path)
      return ...
    end
  end)
end

---@param command any
local function begin_command(command)
  local words = {}
  for position, word in ipairs(type(command) == "table" and command or { command }) do
    words[position] = tostring(word)
  end
  return host.begin_command(concat(words, " "))
end

watch(io, "popen", function(command)
  return noting_file(begin_command(command))
end)
watch(os, "execute", function(command)
  local stream = begin_command(command)
  return function(...)
    host.end_command()
    got(stream, ...)
    return ...
  end
end)
watch(proc, "spawn", function(command)
  begin_command(command)
end)
watch(proc, "run", function(command)
  local stream = begin_command(command)
  return function(result)
    host.end_command()
    got(stream, result.code, result.stdout, result.stderr)
    return result
  end
end)
