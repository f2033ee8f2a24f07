-- Tells the host of all that a script reads and writes through Lua's own library, and of its exit.

---@class moonwarp.WatchHost
---@field around fun(original: function, before: function): function
---@field read_file fun(path: string, as_stream: boolean?): string?
---@field read_variable fun(name: string)
---@field wrote fun(path: string)
---@field begin_command fun(command: string): string
---@field end_command fun()
---@field exit_code fun(code: integer): integer
---@field got fun(stream: string, ...: any)

---@type moonwarp.WatchHost, table
local host, proc = ...
local got, read_file, wrote = host.got, host.read_file, host.wrote
-- A script may use these names for globals of its own.
local ipairs, rawset, tostring, type = ipairs, rawset, tostring, type
local concat, find, gmatch, gsub = table.concat, string.find, string.gmatch, string.gsub
local input, time, exit, package, searchpath =
  io.input, os.time, os.exit, package, package.searchpath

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
  if find(mode, "[wa]") then writes(path) end
  -- A log that is opened again and again must not be read whole each time.
  if find(mode, "a%+") and type(path) == "string" then return noting_file(read_file(path, true)) end
  return noting_file(find(mode, "r") and opens(path) or nil)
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

---@param file any
local function answers(file)
  return noting_results(streams[file])
end
local methods = getmetatable(io.stdin).__index
watch(methods, "read", answers)
watch(methods, "close", answers)
watch(io, "close", answers)
watch(methods, "lines", function(file)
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
  if stream then got(stream, {}, time()) end
end
watch(_G, "dofile", loads)
watch(_G, "loadfile", loads)
watch(package, "loadlib", loads)

---Each place that is tried counts, as a new file there would be found in place of a later one.
---@param name any
---@param templates any
local function searches(name, templates, separator, replacement)
  if type(name) ~= "string" or type(templates) ~= "string" then return end
  for template in gmatch(templates, "[^;]+") do
    local found, missing = searchpath(name, template, separator, replacement)
    opens(found or gsub(missing or "", "^no file '(.*)'$", "%1"))
    if found then return end
  end
end
watch(package, "searchpath", searches)
watch(package.searchers, 2, function(name)
  searches(name, package.path)
end)
watch(package.searchers, 3, function(name)
  searches(name, package.cpath)
end)
watch(package.searchers, 4, function(name)
  searches(gsub(name, "%..*", ""), package.cpath)
end)

rawset(os, "exit", function(code, close)
  exit(host.exit_code((code == nil or code == true) and 0 or code or 1), close)
end)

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
