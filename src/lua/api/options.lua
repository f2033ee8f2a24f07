---@meta

-- Generated from src/model/options.rs and criterion.rs by `MOONWARP_REGENERATE=1 cargo test generated`.

---A benchmark's options. A flag on the command line overrides them. On a `cpu` device the default
---time budgets are shorter, and under the precision criterion so is `batch_target_time`.
bench.option = {}

---@class Benchmark
local Benchmark = {}

---@class State
local State = {}

---The names that `criterion_param_int64`, `_float64` and `_string` take.
---@class CriterionParameters
---@field ["max-error"] number For precision. Stop when the 95% interval is within this share of the time. The default is 0.005.
---@field ["max-time"] number For precision. Stop after sampling for this long. The default is 1 s.
---@field ["min-time"] number For stdrel. Go on until the samples add up to this. The default is 0.5 s.
---@field ["max-noise"] number For stdrel. Stop when the relative deviation is below this. The default is 0.005.
---@field ["max-angle"] number For entropy. Stop when the entropy rises at no more than this many degrees. The default is 0.048.
---@field ["min-r2"] number For entropy. The least R² of the line through the entropy. The default is 0.36.
---@field ["target-samples"] number For sample-count. Stop after this many samples. The default is 100.

---Names the benchmark.
---@param name string
---@return Modifier
function bench.option.name(name) end

bench.option.set_name = bench.option.name

---Names the benchmark.
---@param name string
---@return Benchmark
function Benchmark:set_name(name) end

---Chooses when sampling stops: a rule by name, or a function that says whether the samples so far
---are enough. The default is "precision".
---@param criterion "precision"|"stdrel"|"entropy"|"sample-count"|fun(samples: number[]): any
---@return Modifier
function bench.option.stopping_criterion(criterion) end

bench.option.set_stopping_criterion = bench.option.stopping_criterion

---Chooses when sampling stops: a rule by name, or a function that says whether the samples so far
---are enough. The default is "precision".
---@param criterion "precision"|"stdrel"|"entropy"|"sample-count"|fun(samples: number[]): any
---@return Benchmark
function Benchmark:set_stopping_criterion(criterion) end

---Chooses when sampling stops: a rule by name, or a function that says whether the samples so far
---are enough. The default is "precision". Call it before `exec`.
---@param criterion "precision"|"stdrel"|"entropy"|"sample-count"|fun(samples: number[]): any
function State:set_stopping_criterion(criterion) end

---The value of `bench.option.stopping_criterion` that is in force.
---@return string
function State:get_stopping_criterion() end

---Sets a parameter of the stopping criterion. With none chosen, it chooses its own.
---@param name string One of `CriterionParameters`.
---@param value Count
---@return Modifier
function bench.option.criterion_param_int64(name, value) end

bench.option.set_criterion_param_int64 = bench.option.criterion_param_int64

---Sets a parameter of the stopping criterion. With none chosen, it chooses its own.
---@param name string One of `CriterionParameters`.
---@param value Count
---@return Benchmark
function Benchmark:set_criterion_param_int64(name, value) end

---Sets a parameter of the stopping criterion. With none chosen, it chooses its own. Call it before
---`exec`.
---@param name string One of `CriterionParameters`.
---@param value Count
function State:set_criterion_param_int64(name, value) end

---Sets a parameter of the stopping criterion. With none chosen, it chooses its own.
---@param name string One of `CriterionParameters`.
---@param value number
---@return Modifier
function bench.option.criterion_param_float64(name, value) end

bench.option.set_criterion_param_float64 = bench.option.criterion_param_float64

---Sets a parameter of the stopping criterion. With none chosen, it chooses its own.
---@param name string One of `CriterionParameters`.
---@param value number
---@return Benchmark
function Benchmark:set_criterion_param_float64(name, value) end

---Sets a parameter of the stopping criterion. With none chosen, it chooses its own. Call it before
---`exec`.
---@param name string One of `CriterionParameters`.
---@param value number
function State:set_criterion_param_float64(name, value) end

---Sets a parameter of the stopping criterion. With none chosen, it chooses its own.
---@param name string One of `CriterionParameters`.
---@param value string
---@return Modifier
function bench.option.criterion_param_string(name, value) end

bench.option.set_criterion_param_string = bench.option.criterion_param_string

---Sets a parameter of the stopping criterion. With none chosen, it chooses its own.
---@param name string One of `CriterionParameters`.
---@param value string
---@return Benchmark
function Benchmark:set_criterion_param_string(name, value) end

---Sets a parameter of the stopping criterion. With none chosen, it chooses its own. Call it before
---`exec`.
---@param name string One of `CriterionParameters`.
---@param value string
function State:set_criterion_param_string(name, value) end

---Names a configuration for a search to try first. Tuned axes that it leaves out are chosen to fit.
---It may be given several times.
---@param values Axes
---@return Modifier
function bench.option.start(values) end

bench.option.set_start = bench.option.start

---Names a configuration for a search to try first. Tuned axes that it leaves out are chosen to fit.
---It may be given several times.
---@param values Axes
---@return Benchmark
function Benchmark:set_start(values) end

---Take at least this many samples, unless the timeout comes first. The default is 10.
---@param count Count
---@return Modifier
function bench.option.min_samples(count) end

bench.option.set_min_samples = bench.option.min_samples

---Take at least this many samples, unless the timeout comes first. The default is 10.
---@param count Count
---@return Benchmark
function Benchmark:set_min_samples(count) end

---Take at least this many samples, unless the timeout comes first. The default is 10. Call it
---before `exec`.
---@param count Count
function State:set_min_samples(count) end

---The value of `bench.option.min_samples` that is in force.
---@return integer
function State:get_min_samples() end

---Stop a measurement after this long, even if its criterion is not met. The default is 15 s.
---@param seconds number|string Seconds, or a time with a unit such as "500ms".
---@return Modifier
function bench.option.timeout(seconds) end

bench.option.set_timeout = bench.option.timeout

---Stop a measurement after this long, even if its criterion is not met. The default is 15 s.
---@param seconds number|string Seconds, or a time with a unit such as "500ms".
---@return Benchmark
function Benchmark:set_timeout(seconds) end

---Stop a measurement after this long, even if its criterion is not met. The default is 15 s. Call
---it before `exec`.
---@param seconds number|string Seconds, or a time with a unit such as "500ms".
function State:set_timeout(seconds) end

---The value of `bench.option.timeout` that is in force.
---@return number
function State:get_timeout() end

---Skip a state whose warm-up run is shorter than this. The default is off. A negative time turns it
---off.
---@param seconds number|string Seconds, or a time with a unit such as "500ms".
---@return Modifier
function bench.option.skip_time(seconds) end

bench.option.set_skip_time = bench.option.skip_time

---Skip a state whose warm-up run is shorter than this. The default is off. A negative time turns it
---off.
---@param seconds number|string Seconds, or a time with a unit such as "500ms".
---@return Benchmark
function Benchmark:set_skip_time(seconds) end

---Skip a state whose warm-up run is shorter than this. The default is off. A negative time turns it
---off. Call it before `exec`.
---@param seconds number|string Seconds, or a time with a unit such as "500ms".
function State:set_skip_time(seconds) end

---The value of `bench.option.skip_time` that is in force.
---@return number
function State:get_skip_time() end

---Untimed runs before the cold samples. The default is 1.
---@param count Count
---@return Modifier
function bench.option.cold_warmup_runs(count) end

bench.option.set_cold_warmup_runs = bench.option.cold_warmup_runs

---Untimed runs before the cold samples. The default is 1.
---@param count Count
---@return Benchmark
function Benchmark:set_cold_warmup_runs(count) end

---Untimed runs before the cold samples. The default is 1. Call it before `exec`.
---@param count Count
function State:set_cold_warmup_runs(count) end

---The value of `bench.option.cold_warmup_runs` that is in force.
---@return integer
function State:get_cold_warmup_runs() end

---Cut the warm-up runs short after this long. The default is off. A negative time turns it off.
---@param seconds number|string Seconds, or a time with a unit such as "500ms".
---@return Modifier
function bench.option.cold_max_warmup_walltime(seconds) end

bench.option.set_cold_max_warmup_walltime = bench.option.cold_max_warmup_walltime

---Cut the warm-up runs short after this long. The default is off. A negative time turns it off.
---@param seconds number|string Seconds, or a time with a unit such as "500ms".
---@return Benchmark
function Benchmark:set_cold_max_warmup_walltime(seconds) end

---Cut the warm-up runs short after this long. The default is off. A negative time turns it off.
---Call it before `exec`.
---@param seconds number|string Seconds, or a time with a unit such as "500ms".
function State:set_cold_max_warmup_walltime(seconds) end

---The value of `bench.option.cold_max_warmup_walltime` that is in force.
---@return number
function State:get_cold_max_warmup_walltime() end

---Also time the launches back to back, with a warm cache. The default is true.
---@param on? boolean Left out, it is true.
---@return Modifier
function bench.option.batched(on) end

bench.option.set_batched = bench.option.batched

---Also time the launches back to back, with a warm cache. The default is true.
---@param on? boolean Left out, it is true.
---@return Benchmark
function Benchmark:set_batched(on) end

---Also time the launches back to back, with a warm cache. The default is true. Call it before
---`exec`.
---@param on? boolean Left out, it is true.
function State:set_batched(on) end

---The value of `bench.option.batched` that is in force.
---@return boolean
function State:get_batched() end

---How much device time the batch measurement takes. The default is 0.5 s.
---@param seconds number|string Seconds, or a time with a unit such as "500ms".
---@return Modifier
function bench.option.batch_target_time(seconds) end

bench.option.set_batch_target_time = bench.option.batch_target_time

---How much device time the batch measurement takes. The default is 0.5 s.
---@param seconds number|string Seconds, or a time with a unit such as "500ms".
---@return Benchmark
function Benchmark:set_batch_target_time(seconds) end

---How much device time the batch measurement takes. The default is 0.5 s. Call it before `exec`.
---@param seconds number|string Seconds, or a time with a unit such as "500ms".
function State:set_batch_target_time(seconds) end

---The value of `bench.option.batch_target_time` that is in force.
---@return number
function State:get_batch_target_time() end

---Also time the launches replayed from a CUDA graph. The default is false.
---@param on? boolean Left out, it is true.
---@return Modifier
function bench.option.graph(on) end

bench.option.set_graph = bench.option.graph

---Also time the launches replayed from a CUDA graph. The default is false.
---@param on? boolean Left out, it is true.
---@return Benchmark
function Benchmark:set_graph(on) end

---Also time the launches replayed from a CUDA graph. The default is false. Call it before `exec`.
---@param on? boolean Left out, it is true.
function State:set_graph(on) end

---The value of `bench.option.graph` that is in force.
---@return boolean
function State:get_graph() end

---Flush the L2 cache before each cold sample; "clean" leaves no lines to be written back. The
---default is true.
---@param how? boolean|"clean" Left out, it is true.
---@return Modifier
function bench.option.flush_l2(how) end

bench.option.set_flush_l2 = bench.option.flush_l2

---Flush the L2 cache before each cold sample; "clean" leaves no lines to be written back. The
---default is true.
---@param how? boolean|"clean" Left out, it is true.
---@return Benchmark
function Benchmark:set_flush_l2(how) end

---Flush the L2 cache before each cold sample; "clean" leaves no lines to be written back. The
---default is true. Call it before `exec`.
---@param how? boolean|"clean" Left out, it is true.
function State:set_flush_l2(how) end

---The value of `bench.option.flush_l2` that is in force.
---@return boolean|"clean"
function State:get_flush_l2() end

---Measure all states this many times, in a shuffled order. The default is 1.
---@param count Count
---@return Modifier
function bench.option.rounds(count) end

bench.option.set_rounds = bench.option.rounds

---Measure all states this many times, in a shuffled order. The default is 1.
---@param count Count
---@return Benchmark
function Benchmark:set_rounds(count) end

---The value of `bench.option.rounds` that is in force.
---@return integer
function State:get_rounds() end

---Have tune search each group for this many configurations, or for a time such as 10m. The default
---is none.
---@param budget Count|string A count, a time with its unit, or "none".
---@return Modifier
function bench.option.budget(budget) end

bench.option.set_budget = bench.option.budget

---Have tune search each group for this many configurations, or for a time such as 10m. The default
---is none.
---@param budget Count|string A count, a time with its unit, or "none".
---@return Benchmark
function Benchmark:set_budget(budget) end

---Which random choices a search makes. The default is 0.
---@param number Count
---@return Modifier
function bench.option.seed(number) end

bench.option.set_seed = bench.option.seed

---Which random choices a search makes. The default is 0.
---@param number Count
---@return Benchmark
function Benchmark:set_seed(number) end

---Run each state once, with no warm-up and no batch. The default is false.
---@param on? boolean Left out, it is true.
---@return Modifier
function bench.option.run_once(on) end

bench.option.set_run_once = bench.option.run_once

---Run each state once, with no warm-up and no batch. The default is false.
---@param on? boolean Left out, it is true.
---@return Benchmark
function Benchmark:set_run_once(on) end

---Run each state once, with no warm-up and no batch. The default is false. Call it before `exec`.
---@param on? boolean Left out, it is true.
function State:set_run_once(on) end

---The value of `bench.option.run_once` that is in force.
---@return boolean
function State:get_run_once() end

---Run each state once, for a profiler: with no gate and no launch timeout. The default is false.
---@param on? boolean Left out, it is true.
---@return Modifier
function bench.option.profile(on) end

bench.option.set_profile = bench.option.profile

---Run each state once, for a profiler: with no gate and no launch timeout. The default is false.
---@param on? boolean Left out, it is true.
---@return Benchmark
function Benchmark:set_profile(on) end

---Run each state once, for a profiler: with no gate and no launch timeout. The default is false.
---Call it before `exec`.
---@param on? boolean Left out, it is true.
function State:set_profile(on) end

---The value of `bench.option.profile` that is in force.
---@return boolean
function State:get_profile() end

---On the cpu device, look for races and bad memory accesses in a state's first run. The default is
---true.
---@param on? boolean Left out, it is true.
---@return Modifier
function bench.option.sanitize(on) end

bench.option.set_sanitize = bench.option.sanitize

---On the cpu device, look for races and bad memory accesses in a state's first run. The default is
---true.
---@param on? boolean Left out, it is true.
---@return Benchmark
function Benchmark:set_sanitize(on) end

---On the cpu device, look for races and bad memory accesses in a state's first run. The default is
---true. Call it before `exec`.
---@param on? boolean Left out, it is true.
function State:set_sanitize(on) end

---The value of `bench.option.sanitize` that is in force.
---@return boolean
function State:get_sanitize() end

---Fail a checked host function that keeps its answers, or leaves work to a thread. The default is
---true.
---@param on? boolean Left out, it is true.
---@return Modifier
function bench.option.check_shortcuts(on) end

bench.option.set_check_shortcuts = bench.option.check_shortcuts

---Fail a checked host function that keeps its answers, or leaves work to a thread. The default is
---true.
---@param on? boolean Left out, it is true.
---@return Benchmark
function Benchmark:set_check_shortcuts(on) end

---Fail a checked host function that keeps its answers, or leaves work to a thread. The default is
---true. Call it before `exec`.
---@param on? boolean Left out, it is true.
function State:set_check_shortcuts(on) end

---The value of `bench.option.check_shortcuts` that is in force.
---@return boolean
function State:get_check_shortcuts() end

---Fail a state whose kernel runs longer than this. The default is 30 s. A negative time turns it
---off.
---@param seconds number|string Seconds, or a time with a unit such as "500ms".
---@return Modifier
function bench.option.launch_timeout(seconds) end

bench.option.set_launch_timeout = bench.option.launch_timeout

---Fail a state whose kernel runs longer than this. The default is 30 s. A negative time turns it
---off.
---@param seconds number|string Seconds, or a time with a unit such as "500ms".
---@return Benchmark
function Benchmark:set_launch_timeout(seconds) end

---Fail a state whose kernel runs longer than this. The default is 30 s. A negative time turns it
---off. Call it before `exec`.
---@param seconds number|string Seconds, or a time with a unit such as "500ms".
function State:set_launch_timeout(seconds) end

---The value of `bench.option.launch_timeout` that is in force.
---@return number
function State:get_launch_timeout() end

---Drop samples taken while the clock is below this share of its rated speed. The default is 0.75.
---@param share number|string Such as 0.5 or "50%".
---@return Modifier
function bench.option.throttle_threshold(share) end

bench.option.set_throttle_threshold = bench.option.throttle_threshold

---Drop samples taken while the clock is below this share of its rated speed. The default is 0.75.
---@param share number|string Such as 0.5 or "50%".
---@return Benchmark
function Benchmark:set_throttle_threshold(share) end

---Drop samples taken while the clock is below this share of its rated speed. The default is 0.75.
---Call it before `exec`.
---@param share number|string Such as 0.5 or "50%".
function State:set_throttle_threshold(share) end

---The value of `bench.option.throttle_threshold` that is in force.
---@return number
function State:get_throttle_threshold() end

---How long to let a throttled GPU rest. The default is 0.05 s.
---@param seconds number|string Seconds, or a time with a unit such as "500ms".
---@return Modifier
function bench.option.throttle_recovery_delay(seconds) end

bench.option.set_throttle_recovery_delay = bench.option.throttle_recovery_delay

---How long to let a throttled GPU rest. The default is 0.05 s.
---@param seconds number|string Seconds, or a time with a unit such as "500ms".
---@return Benchmark
function Benchmark:set_throttle_recovery_delay(seconds) end

---How long to let a throttled GPU rest. The default is 0.05 s. Call it before `exec`.
---@param seconds number|string Seconds, or a time with a unit such as "500ms".
function State:set_throttle_recovery_delay(seconds) end

---The value of `bench.option.throttle_recovery_delay` that is in force.
---@return number
function State:get_throttle_recovery_delay() end

---Do not hold the launches behind the gate kernel, so that launch latency is timed too. The default
---is false.
---@param on? boolean Left out, it is true.
---@return Modifier
function bench.option.disable_blocking_kernel(on) end

bench.option.set_disable_blocking_kernel = bench.option.disable_blocking_kernel

---Do not hold the launches behind the gate kernel, so that launch latency is timed too. The default
---is false.
---@param on? boolean Left out, it is true.
---@return Benchmark
function Benchmark:set_disable_blocking_kernel(on) end

---Do not hold the launches behind the gate kernel, so that launch latency is timed too. The default
---is false. Call it before `exec`.
---@param on? boolean Left out, it is true.
function State:set_disable_blocking_kernel(on) end

---The value of `bench.option.disable_blocking_kernel` that is in force.
---@return boolean
function State:get_disable_blocking_kernel() end

---How long the gate kernel waits for the host. The default is 30 s. A negative time turns it off.
---@param seconds number|string Seconds, or a time with a unit such as "500ms".
---@return Modifier
function bench.option.blocking_kernel_timeout(seconds) end

bench.option.set_blocking_kernel_timeout = bench.option.blocking_kernel_timeout

---How long the gate kernel waits for the host. The default is 30 s. A negative time turns it off.
---@param seconds number|string Seconds, or a time with a unit such as "500ms".
---@return Benchmark
function Benchmark:set_blocking_kernel_timeout(seconds) end

---How long the gate kernel waits for the host. The default is 30 s. A negative time turns it off.
---Call it before `exec`.
---@param seconds number|string Seconds, or a time with a unit such as "500ms".
function State:set_blocking_kernel_timeout(seconds) end

---The value of `bench.option.blocking_kernel_timeout` that is in force.
---@return number
function State:get_blocking_kernel_timeout() end

---Time the function on the host's clock, with no device. The default is false.
---@param on? boolean Left out, it is true.
---@return Modifier
function bench.option.is_cpu_only(on) end

bench.option.set_is_cpu_only = bench.option.is_cpu_only

---Time the function on the host's clock, with no device. The default is false.
---@param on? boolean Left out, it is true.
---@return Benchmark
function Benchmark:set_is_cpu_only(on) end

---The value of `bench.option.is_cpu_only` that is in force.
---@return boolean
function State:get_is_cpu_only() end
