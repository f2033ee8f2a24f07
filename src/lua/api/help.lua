---@meta moonwarp

---The documentation of a module, function, method, class or object, or of a name such as
---"Buffer:read" or "KernelOptions". With no topic, it lists the modules.
---@param topic? any
---@return string
function help(topic) end

---What `pcall` gives when moonwarp raises an error. It prints, and joins to a string, with the
---script's file and line. An error that a script throws passes through moonwarp unchanged.
---@class Error
---@field kind "type"|"value"|"index"|"not_found"|"usage"|"compile"|"device"|"timeout"|"io"|"interrupted" What went wrong. "usage" is a call in the wrong order or state.
---@field message string The cause, without the place.

return { gpu = gpu, bench = bench, timer = timer, proc = proc, help = help }
