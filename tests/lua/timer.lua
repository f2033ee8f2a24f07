-- The timer, on a clock that the test moves.
local now, reads = 0, 0
local function new(options)
  now, reads = 100, 0
  options = options or {}
  options.clock = function()
    reads = reads + 1
    return now
  end
  return timer.new(options)
end

local function pass(seconds)
  now = now + seconds
end

local function equal(got, want)
  if got ~= want then error(("got %s, not %s"):format(got, want), 2) end
end

local function fails(kind, text, ...)
  local ok, err = pcall(...)
  if ok or err.kind ~= kind or not err.message:find(text, 1, true) then
    error(("expected a %s error about %q, got %s"):format(kind, text, err), 2)
  end
end

do -- Running and paused time add up, and the clock is read as often as promised.
  local t = new()
  equal(t:pause_start(), nil)
  equal(t:paused_time(), 0)
  equal(reads, 1)
  pass(3)
  t:pause()
  equal(t:pause_start(), 103)
  fails("usage", "already paused", t.pause, t)
  equal(reads, 2)
  pass(5)
  equal(t:paused_time(), 5)
  t:resume()
  fails("usage", "not paused", t.resume, t)
  equal(t:paused_time(), 5)
  equal(reads, 4)
  pass(1)
  equal(t:elapsed(), 4)
end

do -- A timer may start paused.
  local t = new { paused = true }
  pass(2)
  equal(t:elapsed(), 0)
  t:resume()
  equal(t:paused_time(), 2)
end

do -- Pending work is charged to the run.
  local t = new {
    wait_for = function()
      pass(7)
    end,
  }
  t:paused(function()
    pass(1)
  end)
  equal(t:elapsed(), 7)
  t:paused({
    function()
      pass(1)
    end,
    function()
      pass(t:elapsed())
    end,
  }, function() end)
  equal(t:elapsed(), 16)
  t:pause {}
  equal(t:elapsed(), 16)
  equal(t:paused_time(), 1)
end

do -- `paused` resumes on every way out.
  local t, thrown = new(), {}
  equal(
    select(
      "#",
      t:paused(function()
        return 1, nil, nil
      end)
    ),
    3
  )
  equal(
    select(
      2,
      pcall(t.paused, t, function()
        error(thrown)
      end)
    ),
    thrown
  )
  equal(t:pause_start(), nil)
  equal(
    select(
      2,
      pcall(t.pause, t, {
        function()
          error(thrown)
        end,
      })
    ),
    thrown
  )
  equal(t:pause_start(), nil)
  local function guarded()
    local _ <close> = t:paused()
    equal(t:pause_start(), 100)
    error(thrown)
  end
  equal(select(2, pcall(guarded)), thrown)
  local suspended = coroutine.create(function()
    t:paused(coroutine.yield)
  end)
  assert(coroutine.resume(suspended))
  equal(t:pause_start(), 100)
  coroutine.close(suspended)
  t:paused(function()
    t:resume()
  end)
  equal(t:pause_start(), nil)
end

do -- Ticks: warm-up, then metrics, with a tick inside a pause.
  local t = new { example_type = "tok" }
  fails("usage", "inform", t.tick, t, 1)
  t:inform { first_step = 10, total_steps = 110, global_bs = 8, steps_per_epoch = 20 }
  for _, step in ipairs { 15, 20 } do
    pass(10)
    t:paused(function()
      pass(5)
    end)
    local metrics, note = t:tick(step)
    equal(next(metrics), nil)
    assert(note:find("warming up"))
  end
  pass(4)
  t:pause()
  pass(6)
  local metrics, note = t:tick(30)
  equal(metrics["tok/sec"], 20)
  equal(metrics.examples_seen, 160)
  equal(metrics.epoch, 1.5)
  equal(metrics.uptime, 40)
  local cores = metrics["tok/sec"] / metrics["tok/sec/core"]
  assert(math.abs(metrics.core_hours - 4 * cores / 3600) < 1e-12)
  equal(note, "step 30/110 (27.3%), wall time 40s (6s paused), ETA 1m20s, total 1m50s")
  pass(3)
  t:resume()
  pass(2)
  equal(t:tick(40)["tok/sec"], 40)
  fails("value", "before step 40", t.tick, t, 39)

  local restored = new { warmup = 0 }
  restored:load(t:save())
  restored:inform { first_step = 40, global_bs = 8 }
  pass(1)
  equal(restored:tick(41)["img/sec"], 8)
  local saved = restored:save()
  equal(saved.accum_program_time, 46)
  equal(saved.accum_train_time, 7)
  equal(saved.accum_pause_time, 9)
  equal(saved.accum_examples_seen, 248)
  restored:load {}
  equal(restored:save().accum_train_time, 0)
end

do -- Nothing divides by zero, and times round before they are worded.
  local t = new { warmup = 0 }
  t:inform { total_steps = 5, global_bs = 1 }
  local metrics, note = t:tick(0)
  equal(metrics["img/sec"], nil)
  equal(metrics.epoch, nil)
  equal(note, "step 0/5 (0.0%), wall time 0s (0s paused)")
  for _, case in ipairs { { 59.6, "1m0s" }, { 3599.7, "1h0m" }, { 7620, "2h7m" } } do
    now = 100 + case[1]
    equal(select(2, t:tick(0)):match("wall time (%w+)"), case[2])
  end
end

fails("value", "did you mean 'warmup'", timer.new, { warm_up = 1 })
fails("type", "clock", timer.new, {
  clock = function()
    return "noon"
  end,
})
fails("type", "to wait for", timer.new, { wait_for = { io.stdout } })
do -- Plain values are ready already, and a table may have any shape.
  local calls, results = 0, { loss = 0.5, name = "step", 1, true }
  results.inner = {
    results,
    done = function()
      calls = calls + 1
    end,
  }
  timer.new():pause(results)
  timer.new():pause(3)
  equal(calls, 1)
end
fails("value", "global_bs", new().inform, new(), {})
fails("value", "sleep", timer.sleep, -1)

local before = timer.now()
timer.sleep("2ms")
assert(timer.now() - before >= 0.002)
