---@meta

---Clocks, and a timer that can be paused. Times are in seconds.
timer = {}

---Seconds on the monotonic clock. Only the difference of two readings has a meaning.
---@return number seconds
function timer.now() end

---Waits. Ctrl-C ends the wait.
---@param seconds number|string Seconds, or a time with a unit such as "50ms".
function timer.sleep(seconds) end

---Work that a pause waits for. A function is called; the others are waited for until they are done.
---A table stands for its values, and a plain value is ready already.
---@alias Waitable Buffer|Stream|Device|Process|fun()|table|number|string|boolean

---@class TimerOptions
---@field clock? fun(): number Returns the time in seconds. The default is `timer.now`. `new`, `pause`, `resume`, `elapsed` and `tick` each call it once, and `paused_time` only during a pause.
---@field paused? boolean Whether the timer starts paused.
---@field wait_for? Waitable|Waitable[] What `pause` waits for when it is given nothing.
---@field warmup? integer How many ticks give no metrics. The default is 2. With 0, rates are measured from `timer.new`.
---@field example_type? string Names the throughput metric, `<example_type>/sec`. The default is "img".

---Makes a timer, which runs from now unless `paused` is set.
---@param options? TimerOptions
---@return Timer
function timer.new(options) end

---Splits time into running and paused time, and reports a step loop's throughput.
---@class Timer
local Timer = {}

---Waits for the work, and then pauses, so that the work counts as running time.
---Pausing a paused timer is a `usage` error.
---@param wait_for? Waitable|Waitable[] The default is the timer's own `wait_for`.
function Timer:pause(wait_for) end

---Ends the pause. Resuming a running timer is a `usage` error.
function Timer:resume() end

---Pauses around `body`, returns its results or rethrows its error, and always resumes.
---With no `body`, returns a guard for `local _ <close>`.
---@param wait_for? Waitable|Waitable[] As for `pause`. A function that stands alone is the body.
---@param body? fun(): ...
---@return any ...
function Timer:paused(wait_for, body) end

---The time for which the timer has run, without its pauses.
---@return number seconds
function Timer:elapsed() end

---The time of all pauses, an open one included.
---@return number seconds
function Timer:paused_time() end

---The clock's reading when the open pause began, or nil if the timer runs.
---@return number? seconds
function Timer:pause_start() end

---@class TimerSchedule
---@field global_bs integer The examples in one step, over all devices.
---@field first_step? integer The step that the loop starts from. The default is 0.
---@field total_steps? integer The last step. Without it, the note has no estimate.
---@field steps_per_epoch? number Without it, there is no `epoch` metric.

---Describes the step loop. Call it before `tick`.
---@param schedule TimerSchedule
function Timer:inform(schedule) end

---Records that the loop has reached `step`. It may be called during a pause, and then charges the
---pause so far to the interval that it ends. A rate over no time is left out.
---@param step integer
---@return table<string, number> metrics `uptime`, `examples_seen`, `epoch`, `<example_type>/sec`, `<example_type>/sec/core`, `core_hours` and `core_hours_<device>`. Empty during warm-up.
---@return string note One line of progress.
function Timer:tick(step) end

---@class TimerTotals
---@field accum_program_time? number Wall time up to the last tick.
---@field accum_train_time? number Running time from the end of warm-up to the last tick.
---@field accum_pause_time? number Paused time from the end of warm-up to the last tick.
---@field accum_examples_seen? integer Examples up to the last tick, with those of warm-up.

---The totals, for a checkpoint.
---@return TimerTotals
function Timer:save() end

---Restores the totals. One that is missing becomes 0.
---@param saved TimerTotals
function Timer:load(saved) end
