-- Single processes, lists of process ids, and the standard library's shell commands.
local function equal(got, want)
  if got ~= want then error(("got %s, not %s"):format(got, want), 2) end
end

local function fails(kind, ...)
  local ok, err = pcall(...)
  if ok or err.kind ~= kind then error(("expected a %s error, got %s"):format(kind, err), 2) end
end

local function joined(...)
  return table.concat({ ... }, " ")
end

do -- `run` captures both streams, and does not wait for what is left behind.
  local script = 'sleep 300 & echo "$A" "$0"; pwd >/dev/stdout; printf "\\377" >&2; exit 3'
  local result = proc.run { "sh", "-c", script, 2 ^ 20, env = { A = "a b" }, cwd = "/" }
  equal(result.stdout, "a b 1048576\n/\n")
  equal(result.stderr, "\255")
  equal(result.code, 3)
  assert(not result.ok and result.signal == nil and result.elapsed > 0)
  equal(#proc.run({ "head", "-c", 5e6, "/dev/zero" }).stdout, 5e6)
  result = proc.run { "sleep", 300, timeout = "20ms" }
  assert(result.timed_out and result.code == 124 and result.signal == 15)
  fails("not_found", proc.run, { "no-such-program" })
  fails("value", proc.run, {})
  fails("value", proc.run, { "true", timout = 1 })
  fails("value", proc.run, { "echo", "a\0b" })
  fails("type", proc.run, { "echo", {} })
end

do -- A Process can be waited for, signalled and ended.
  local sleeper = proc.spawn { "sleep", 300 }
  equal(sleeper:wait(0.01), nil)
  fails("value", sleeper.signal, sleeper, "SIGNOPE")
  sleeper:signal("kill")
  equal(sleeper:wait().signal, 9)
  equal(sleeper:terminate().code, 137)
  equal(proc.spawn({ "sleep", 300 }):terminate().signal, 15)
  local short = proc.spawn { "sleep", 0.02 }
  timer.new():pause { short }
  assert(short:wait(0).ok)
end

do -- Process ids.
  local texts = { " 12\n", "", "x", "7", "0", "-3", "+4", "1.5", "12", "99999999999999999999" }
  equal(table.concat(proc.filter_pids(texts, 7), " "), "12 12")
  equal(#proc.filter_pids { tostring(io.open("/proc/self/stat"):read("n")) }, 0)
  local victim = proc.spawn { "sleep", 300 }
  -- No process can have the first id: Linux allows at most 2^22.
  equal(proc.terminate_processes { 2 ^ 30, victim:pid() }, true)
  equal(victim:wait().signal, 9)
  equal(proc.terminate_processes {}, true)
  fails("value", proc.terminate_processes, { -(2 ^ 30) })
end

do -- `os.execute` and `io.popen` answer as Lua's own do.
  equal(os.execute(), true)
  equal(os.execute("true"), true)
  equal(joined(select(2, os.execute("exit 3"))), "exit 3")
  equal(joined(select(2, os.execute("kill -9 $$"))), "signal 9")
  local reader = assert(io.popen("echo one; exit 2"))
  equal(io.type(reader), "file")
  equal(reader:read("a"), "one\n")
  equal(joined(select(2, reader:close())), "exit 2")
  local writer = assert(io.popen('test "$(cat)" = two', "w"))
  writer:write("two")
  equal(writer:close(), true)
  fails("value", io.popen, "true", "rw")
end

do -- A plan's rows, and an error that a job's function throws.
  local ok, runs = proc.launch {
    {
      workers = 2,
      restarts = 1,
      local_ranks_filter = { 0 },
      env = {
        CODE = function(worker)
          return worker.rank * (5 + worker.attempt)
        end,
      },
      command = { "sh", "-c", "echo why$CODE | grep -v 0 >&2; exit $CODE" },
    },
    { command = "no-such-program" },
    { command = { "sleep", 300 }, timeout = 0.01, restarts = 1 },
  }
  equal(ok, false)
  local run = runs[1]
  equal(joined(run.name, run.status, run.code, run.rank, run.attempts), "job1 failed 6 1 2")
  equal(run.stderr, "why6")
  equal(runs[2].code, 127)
  equal(joined(runs[3].status, runs[3].code, runs[3].attempts), "timeout 124 1")

  local thrown = {}
  local throwing = {
    command = function()
      error(thrown)
    end,
  }
  local plan = { { command = { "sleep", 300 } }, throwing, max_parallel = 2 }
  equal(select(2, pcall(proc.launch, plan)), thrown)
  fails("value", proc.launch, { { command = "true", worker = 2 } })
end
