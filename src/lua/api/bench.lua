---@meta

---Benchmarks, as in NVBench. Times are in seconds. Benchmarks that a script registers and does not
---run are run when it ends.
bench = {}

---A benchmark's function, which runs once for each state and round. It must call `state:exec` or
---`state:skip`. All that `prepare` returned follows `state`.
---@alias BenchmarkFunction fun(state: State, ...: any)

---One value of each axis, by the axis's name.
---@alias Axes table<string, any>

---An axis, an option or another setting for `bench.register`. It is a decorator too: calling it on
---a function attaches it and returns that function. The outermost applies first, and all apply
---before those given to `register`. Decorating a registered function is a `usage` error.
---@class Modifier
---@overload fun(body: BenchmarkFunction): BenchmarkFunction

---Registers a benchmark. It takes an optional name, any modifiers and one function, as arguments
---or as one list. Modifiers apply in order. Unnamed benchmarks are `bench1`, `bench2` and so on.
---With no function, it returns a decorator that registers. In the REPL, registering a name again
---replaces that benchmark.
---@param ... string|Modifier|BenchmarkFunction|(string|Modifier|BenchmarkFunction)[]
---@return Benchmark
function bench.register(...) end

---The statistics of one kind of measurement.
---@class Times
---@field samples integer The samples that were kept, or the launches of a batch or graph.
---@field mean number The mean time.
---@field median number The median time, read between the steps of a coarse timer.
---@field min number The shortest.
---@field max number The longest.
---@field noise? number The standard deviation, as a share of the mean. Nil with fewer than 5 samples.
---@field interval number[] The two ends of the time's 95% interval.

---The result of one state. Its own times are the cold ones, or a CPU-only benchmark's. Only a row
---whose status is "ok" is sure to have them.
---@class Row: Times
---@field benchmark string The benchmark's name.
---@field name string The state's name, as in NVBench's JSON.
---@field device? string Such as "gpu:0". Nil for a CPU-only benchmark.
---@field axes Axes The state's value of each axis.
---@field status "ok"|"skipped"|"failed"|"pruned" "pruned" where the tuner dropped it as too slow.
---@field reason? string Why the status is not "ok".
---@field checked? integer How many elements `expect` checked in the timed runs. Nil if the answer is unchecked.
---@field max_error? number The worst element's error, as a share of what the tolerance allowed. Nil where only functions judged it.
---@field batch? Times A launch's time when run back to back, with a warm cache.
---@field graph? Times A launch's time when replayed from a CUDA graph.
---@field floor? number The time of an empty kernel, measured in the same way.
---@field stop_reason? "converged"|"resolution"|"max_time"|"timeout"|"run_once" Why sampling stopped.
---@field notes string[] The labels of the warnings on this row, such as "throttled".
---@field summaries table<string, number|string> The rates, on a GPU "Regs", "Spills", "Shared" and "Occupancy", and the columns that the benchmark added, by name.
---@field speedup? number The baseline's time over this state's.
---@field speedup_interval? number[] The two ends of the speed-up's 95% interval.
---@field trial? integer Under a budget, its place in its group's search, from 1.
---@field best? boolean True on a tuning winner.
---@field tie? boolean True where the tuner could not tell it from the winner.

---Runs the benchmarks that have not run, or those that `-b` names, and prints their tables. Any
---call cancels the run at the script's end.
---@param argv? string[] Flags of `moonwarp run`, layered over the command line's.
---@return Row[] rows One for each state.
function bench.run_all_benchmarks(argv) end

---Measures the launches in a function at once, and prints nothing.
---@param body ExecFunction
---@param options? ExecOptions
---@return Row
function bench.time(body, options) end

---One configuration that `bench.search` tried.
---@class Trial
---@field axes Axes Its value of each axis.
---@field cost? number What the objective returned. Nil for a failure.

---What `bench.search` takes. Its list holds the axes, any `bench.where` conditions, and the
---objective: a function of the axes that returns a number to minimise, or nil for a failure.
---@class SearchOptions: { [integer]: Modifier|(fun(axes: Axes): number?) }
---@field budget? Count|string How many configurations to try, or a time such as "10m". With none, all are tried.
---@field seed? Count The same seed and costs give the same trials. The default is 0.
---@field start? Axes A configuration to try first.
---@field objective? fun(axes: Axes): number? The objective, if it is not in the list.

---Searches axes for the lowest cost, as `bench.tune` does for the lowest time under a budget.
---@param options SearchOptions
---@return Trial? best Nil if every trial failed.
---@return Trial[] trials All, in the order in which they were tried.
function bench.search(options) end

---Keeps only the states for which a function is true.
---@param keep fun(axes: Axes): any
---@return Modifier
function bench.where(keep) end

---Runs a function for each state ahead of the measuring, so that kernels compile in parallel. All
---that it returns is passed to the benchmark's function, after `state`.
---@param prepare fun(axes: Axes): ...
---@return Modifier
function bench.prepare(prepare) end

---Runs a function once on each device, and again after a crash. Its buffers outlive the states.
---@param setup fun()
---@return Modifier
function bench.setup(setup) end

---Adds a column with each state's speed-up, and its interval, over the state with this axis value.
---@param axis string
---@param value number|string
---@return Modifier
function bench.baseline(axis, value) end

---Finds the fastest values of these axes, for each combination of the others. It tries them all,
---unless `bench.option.budget` has it search.
---@param ... string|string[] The axes' names.
---@return Modifier
function bench.tune(...) end

---Axes. A benchmark has a state for each combination of its axes' values.
bench.axis = {}

---An axis of integers.
---@param name string
---@param values number|number[]
---@return Modifier
function bench.axis.int64(name, values) end

bench.axis.add_int64_axis = bench.axis.int64

---An axis of powers of two. The state gets the power, not the exponent.
---@param name string
---@param exponents number|number[]
---@return Modifier
function bench.axis.int64_power_of_two(name, exponents) end

bench.axis.power_of_two = bench.axis.int64_power_of_two
bench.axis.add_int64_power_of_two_axis = bench.axis.int64_power_of_two

---An axis of floats.
---@param name string
---@param values number|number[]
---@return Modifier
function bench.axis.float64(name, values) end

bench.axis.add_float64_axis = bench.axis.float64

---An axis of strings.
---@param name string
---@param values string|string[]
---@return Modifier
function bench.axis.string(name, values) end

bench.axis.add_string_axis = bench.axis.string

---Makes axes of the same length advance together.
---@param ... Modifier|Modifier[] Two or more axes.
---@return Modifier
function bench.axis.zip(...) end

---A registered benchmark. Its methods do what the modifiers do, and return it, so that they chain.
---@class Benchmark
local Benchmark = {}

bench.Benchmark = Benchmark

---The benchmark's name.
---@return string
function Benchmark:get_name() end

---Applies `bench.axis.int64`.
---@param name string
---@param values number|number[]
---@return Benchmark
function Benchmark:add_int64_axis(name, values) end

---Applies `bench.axis.int64_power_of_two`.
---@param name string
---@param exponents number|number[]
---@return Benchmark
function Benchmark:add_int64_power_of_two_axis(name, exponents) end

---Applies `bench.axis.float64`.
---@param name string
---@param values number|number[]
---@return Benchmark
function Benchmark:add_float64_axis(name, values) end

---Applies `bench.axis.string`.
---@param name string
---@param values string|string[]
---@return Benchmark
function Benchmark:add_string_axis(name, values) end

---Makes axes that it already has advance together.
---@param ... string|string[] The axes' names.
---@return Benchmark
function Benchmark:zip_axes(...) end

---Applies `bench.where`.
---@param keep fun(axes: Axes): any
---@return Benchmark
function Benchmark:where(keep) end

---Applies `bench.prepare`.
---@param prepare fun(axes: Axes): ...
---@return Benchmark
function Benchmark:prepare(prepare) end

---Applies `bench.setup`.
---@param setup fun()
---@return Benchmark
function Benchmark:setup(setup) end

---Applies `bench.baseline`.
---@param axis string
---@param value number|string
---@return Benchmark
function Benchmark:baseline(axis, value) end

---Applies `bench.tune`.
---@param ... string|string[] The axes' names.
---@return Benchmark
function Benchmark:tune(...) end

---What a benchmark's function is given: one value of each axis, on one device.
---@class State
---@field axes Axes The value of each axis.
local State = {}

bench.State = State

---Queues the work of one sample. It may be called ahead, and more often than samples are kept.
---@alias ExecFunction fun(launch: Launch, timer: SampleTimer)

---@class ExecOptions
---@field sync? boolean Lets the function wait, read and allocate. The round trips are then timed too.
---@field timer? boolean Hands the function a timer, and times only its running spans.
---@field batched? boolean Whether to also time the launches back to back.

---Checks the expected answers, and then measures the launches in a function. A state calls it once.
---@param body ExecFunction
---@param options? ExecOptions
function State:exec(body, options) end

---An element passes if |got − want| ≤ atol + rtol × |want|. Integers are exact by default.
---@class Tolerance
---@field rtol? number The default is 1e-10 for f64, 1e-4 for f32, 4e-3 for f16, 2e-2 for bf16, 0.125 for f8e4m3 and 0.25 for f8e5m2.
---@field atol? number The default is a share of the reference's typical value: 1e-10 for f64, 1e-4 for f32, 2e-3 for f16 and 1e-2 for bf16 and the 8-bit floats.

---Says what a buffer must hold after every run. `exec` poisons the buffer unless it is restored, and
---checks it in the first runs and after the cold, batch and graph times. A wrong element, or a NaN,
---fails the state. A function as the reference is called for each of those checks. It cannot pass a
---poisoned buffer that the kernel never wrote, nor a NaN among the elements that it looks at.
---@param buffer Buffer
---@param reference Buffer|number[]|number|string|fun(buffer: Buffer): any The right values, a `.npy` path, or a function that returns true if the buffer is right, and else false, a string or both, where the string says what is wrong.
---@param tolerance? Tolerance Not used with a function.
function State:expect(buffer, reference, tolerance) end

---Gives these buffers their present contents back, untimed, before every run. That turns the batch
---and graph measurements off, unless `exec` is given `batched = true`.
---@param ... Buffer
function State:restore(...) end

---Marks the state as skipped. Return from the benchmark's function after it.
---@param reason string As in NVBench, an empty one skips nothing.
function State:skip(reason) end

---Whether `skip` has been called.
---@return boolean
function State:is_skipped() end

---The reason given to `skip`, or "".
---@return string
function State:get_skip_reason() end

---The value of an integer or power-of-two axis.
---@param name string
---@return integer
function State:get_int64(name) end

---The value of an integer axis, or `default` if there is no such axis.
---@param name string
---@param default integer
---@return integer
function State:get_int64_or_default(name, default) end

---The value of a float axis.
---@param name string
---@return number
function State:get_float64(name) end

---The value of a float axis, or `default` if there is no such axis.
---@param name string
---@param default number
---@return number
function State:get_float64_or_default(name, default) end

---The value of a string axis.
---@param name string
---@return string
function State:get_string(name) end

---The value of a string axis, or `default` if there is no such axis.
---@param name string
---@param default string
---@return string
function State:get_string_or_default(name, default) end

---The value of each axis, as in `state.axes`.
---@return Axes
function State:get_axis_values() end

---The device and the axes as text, such as "Device=0 N=2^20".
---@return string
function State:get_axis_values_as_string() end

---The benchmark's name, with the device and the axes.
---@return string
function State:get_short_description() end

---Declares elements that one run handles, for the column of elements a second.
---@param count Count
---@param column? string Also shows the count, in a column of this name.
function State:add_element_count(count, column) end

---The elements declared so far.
---@return integer
function State:get_element_count() end

---Replaces the elements declared so far.
---@param count Count
function State:set_element_count(count) end

---Declares bytes that one run reads, for the bandwidth columns.
---@param bytes Count
---@param column? string Also shows the amount, in a column of this name.
function State:add_global_memory_reads(bytes, column) end

---Declares bytes that one run writes, for the bandwidth columns.
---@param bytes Count
---@param column? string Also shows the amount, in a column of this name.
function State:add_global_memory_writes(bytes, column) end

---Declares floating-point operations that one run does, for the column of their rate.
---@param count number
function State:add_flops(count) end

---Adds a column of your own to the state's row.
---@param name string
---@param value number|string
function State:add_summary(name, value) end

---The benchmark that the state belongs to.
---@return Benchmark
function State:get_benchmark() end

---False in a CPU-only benchmark.
---@return boolean
function State:has_device() end

---The index of the state's device, or nil in a CPU-only benchmark. `gpu.device()` is the Device.
---@return integer?
function State:get_device() end

---False under `--quiet`.
---@return boolean
function State:has_printers() end

---The stream that gets the state's launches, unless they name another.
---@return Stream
function State:get_stream() end

---Replaces the state's stream. Call it before `exec`.
---@param stream Stream
function State:set_stream(stream) end

---What the function given to `exec` is handed.
---@class Launch
local Launch = {}

bench.Launch = Launch

---The stream that is timed. Launches go to it unless they name another.
---@return Stream
function Launch:get_stream() end

---@class Stream
local Stream = {}

bench.CudaStream = Stream

---Marks the timed part of a sample, under `exec`'s `timer = true`. The sample is the sum of the
---running spans, on the device's clock, or on the host's in a CPU-only benchmark.
---@class SampleTimer
local SampleTimer = {}

---Begins the first span. What comes before it is not timed, and the L2 cache is flushed here.
function SampleTimer:start() end

---Ends a span.
function SampleTimer:pause() end

---Begins another span.
function SampleTimer:resume() end

---Ends the last span.
function SampleTimer:stop() end
