---@meta

---Child processes, jobs and plans. Nothing that is started here outlives the script.
proc = {}

---A string, a boolean, or a number, which is written without `.0` if it is whole.
---@alias Word string|number|boolean

---Seconds, or a time with a unit such as "500ms".
---@alias Span number|string

---A program and its arguments as a list, with options as named keys.
---@class Command
---@field [integer] Word The program, which is looked up in PATH, and then its arguments.
---@field env? table<string, Word> Variables to add to the script's own.
---@field cwd? string The directory to start in.
---@field timeout? Span Stops the program, and all that it started, after this long.
---@field grace? Span The time between SIGTERM and SIGKILL. The default is 10 s.

---@class Exit
---@field ok boolean Whether it exited with 0, in time.
---@field code integer As a shell gives it: 128 + N after signal N, and 124 after a timeout.
---@field signal? integer The signal that ended it.
---@field timed_out boolean Whether its `timeout` ended it.

---@class Captured: Exit
---@field stdout string All that it wrote to stdout.
---@field stderr string All that it wrote to stderr.
---@field elapsed number Its wall time in seconds.

---Starts a program, with the script's stdout and stderr and no input. It runs until it ends or the
---script does. A missing program is a `not_found` error.
---@param command Command
---@return Process
function proc.spawn(command) end

---Starts a program with no input, waits for it, and captures its output.
---@param command Command
---@return Captured
function proc.run(command) end

---A program that `proc.spawn` started.
---@class Process
local Process = {}

---Its process id.
---@return integer
function Process:pid() end

---Waits until it ends.
---@param timeout? Span How long to wait; 0 only looks.
---@return Exit? exit Nil if it still runs.
function Process:wait(timeout) end

---Sends it a signal, unless it has ended.
---@param name string|integer Such as "USR1", "SIGTERM" or 15.
function Process:signal(name) end

---Ends it and all that it started, with SIGTERM and then SIGKILL, and waits until they are gone.
---@param grace? Span The time between the two. The default is the process's own `grace`.
---@return Exit
function Process:terminate(grace) end

---What differs between the workers of a job. Each axis is a field too.
---@class Worker
---@field rank integer Its place among all workers, from 0.
---@field local_rank integer Its place on this node, from 0.
---@field world_size integer The number of workers on all nodes.
---@field attempt integer 0, and one more after each restart.
---@field [string] Word The value of the axis of that name.

---@class JobReady
---@field log? string The server is ready when a worker has printed this text.
---@field port? integer The server is ready when this port on loopback takes connections.

---@class Job
---@field command Word[]|fun(worker: Worker): Word[] The program and its arguments.
---@field name? string The default is `job1`, `job2`, and so on.
---@field workers? integer|"gpu"|"cpu"|"auto"|fun(axes: table<string, any>): integer Workers on each node: a number, or one for each GPU or CPU. The default is 1.
---@field gpus? number|fun(axes: table<string, any>): number How many GPUs each run needs to itself, or a share of one such as 0.25.
---@field isolate_gpus? boolean Lets each worker see only its own GPUs.
---@field bind? "numa"|"socket"|"exclusive"|"core-complex" Binds each worker to the CPUs near its GPU.
---@field env? table<string, Word|fun(worker: Worker): Word> Variables for the workers.
---@field cwd? string|fun(worker: Worker): string The directory to start in.
---@field after? string|string[] The jobs that must succeed, or be ready, first.
---@field after_each? string A job whose runs are each followed by this one, with their axes.
---@field allow_failure? boolean If this job fails, its dependents still run and the plan still succeeds.
---@field ready? JobReady Makes the job a server, which is stopped when its dependents have ended.
---@field timeout? Span Stops an attempt after this long. A timeout is not restarted.
---@field stall_timeout? Span An attempt fails when it has had no output and no report for this long.
---@field grace? Span The time between SIGTERM and SIGKILL. The default is 10 s.
---@field restarts? integer How often all workers are started again after a failure.
---@field log_dir? string|fun(worker: Worker): string Keeps each rank's output in files under here.
---@field local_ranks_filter? integer[] Shows only these local ranks' output on the console.
---@field axes? table Values of `bench.axis`, and plain lists by name, as in `{ amp = { true, false } }`. There is a run for each combination.
---@field where? (fun(axes: table<string, any>): boolean)|(fun(axes: table<string, any>): boolean)[] Keeps only the runs for which it is true.
---@field zip? string[]|string[][] Axes that advance together.
---@field metrics? table<string, string> For each metric, a regular expression whose first group is its value in the output.
---@field timer? table<string, Word> What `timer.new` and `inform` take, for the timer that MOONWARP_REPORT drives.
---@field minimize? string The metric whose lowest value marks the best run.
---@field maximize? string The metric whose highest value marks the best run.
---@field budget? integer|string Searches the axes, for this many runs or for a time such as "8h".
---@field seed? integer Another seed gives another search.
---@field nodes? integer|string How many nodes run this same job, or "MIN:MAX".
---@field node_rank? integer Which of them this is, from 0. With none, they meet at `master_addr` and get ranks as they come.
---@field master_addr? string The address of node 0. The default is 127.0.0.1.
---@field master_port? integer The default is a free port, or 29500 with several nodes.
---@field slurm? table<string, string|number|boolean> Under `--slurm`, options for sbatch by their long names, such as `{ partition = "gpu", exclusive = true }`.

---@class Plan
---@field [integer] Job The jobs.
---@field max_parallel? integer Runs at a time, servers not counted. By default, runs that claim GPUs fill the free ones, and others go one at a time.

---@class RunRow
---@field name string The job's name.
---@field axes table<string, Word> The run's value of each axis.
---@field status "ok"|"failed"|"timeout"|"skipped"|"stopped"|"planned" "planned" where no plan is started, as under `--dry-run`.
---@field code? integer 0, or the code of the worker that failed first.
---@field reason? string Why it did not succeed.
---@field rank? integer The worker that failed first.
---@field signal? integer The signal that ended that worker.
---@field stderr? string That worker's last lines of stderr.
---@field attempts integer How often it was started.
---@field elapsed number Its wall time in seconds.
---@field gpus string[] Its entries of CUDA_VISIBLE_DEVICES.
---@field log_dir? string The folder of its last attempt's logs.
---@field metrics table<string, number> The last value of each.
---@field best boolean Whether it has the best value for `minimize` or `maximize`.

---Runs a plan to its end. An invalid plan is an error, and nothing of it starts. At the prompt,
---Ctrl-C makes it return the rows so far.
---@param plan Plan
---@return boolean ok Whether every run succeeded or was allowed to fail.
---@return RunRow[] runs A row for each run, in the plan's order.
function proc.launch(plan) end

---The process ids in a list of strings, trimmed and in order, less junk, 0 and `self_pid`.
---@param list string[]
---@param self_pid? integer The default is this process's id.
---@return integer[]
function proc.filter_pids(list, self_pid) end

---Sends SIGKILL to each process, in order. An id below 1 is a `value` error, and none is signalled.
---@param pids integer[]
---@return boolean ok False if one was denied. One that has already gone counts as ended.
function proc.terminate_processes(pids) end

---@class GpuHolder
---@field pid integer Its process id.
---@field user string Its owner's name.
---@field command string Its command line.
---@field devices string[] The device files that it has open or mapped.
---@field memory? integer Its GPU memory in bytes, where NVML tells.

---The other processes that hold a GPU.
---@return GpuHolder[]
function proc.gpu_holders() end
