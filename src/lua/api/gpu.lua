---@meta

---Devices, buffers and kernels. With no GPU, the current device is `cpu:0`, which runs the same
---CUDA C++ on the CPU's cores.
gpu = {}

---A GPU's index from 0, a Device, or a name: "gpu:0", "cuda:0", a GPU's UUID, "cpu", "cpu:1", or
---TensorFlow's form, such as "/device:GPU:0". An index out of range is an `index` error, a
---malformed name a `value` error, and a TensorFlow name of no device `not_found`.
---@alias Which integer|string|Device

---The type of a buffer's elements.
---@alias ElementType "i8"|"i16"|"i32"|"i64"|"u8"|"u16"|"u32"|"u64"|"f8e4m3"|"f8e5m2"|"f16"|"bf16"|"f32"|"f64"

---A whole number from 0. It may be a float, such as `2^20`.
---@alias Count number

---A `u64`. Lua's integers are signed, so one from 2^63 on is written as its 64 bits, as in
---`0x9E3779B97F4A7C15` or `1 << 63`, or as a string of decimal or hexadecimal digits. From
---`0xFFFFFFFF00000000` on, the bits look like a size that went below zero: an argument must then be
---a string, and a buffer takes them with a warning.
---@alias U64 number|string

---The number of GPUs, which is 0 with no driver.
---@return integer
function gpu.device_count() end

---The devices, GPUs first.
---@param pattern? string A partial name, such as "/device:CPU:*".
---@return Device[]
function gpu.devices(pattern) end

---Finds a device.
---@param which? Which The default is the current device.
---@return Device
function gpu.device(which) end

---Makes a device the current one, which gets new buffers, launches and benchmarks.
---@param which Which
---@return Device
function gpu.set_device(which) end

---What a device is and what it can take. Sizes are bytes, and 0 means "not known".
---@class DeviceProperties
---@field name string The product's name.
---@field kind "gpu"|"cpu" Whether it is a GPU or the emulation.
---@field index integer Its place among the devices of its kind, from 0.
---@field major integer The compute capability's first digit.
---@field minor integer The compute capability's second digit.
---@field total_memory integer All of its memory.
---@field multi_processor_count integer How many multiprocessors it has.
---@field warp_size integer The threads in a warp.
---@field max_threads_per_block integer The most threads in a block.
---@field max_threads_per_multi_processor integer The most threads resident on a multiprocessor.
---@field max_blocks_per_multi_processor integer The most blocks resident on a multiprocessor.
---@field max_block_size integer[] The largest block in x, y and z.
---@field max_grid_size integer[] The largest grid in x, y and z.
---@field registers_per_block integer The 32-bit registers that a block may use.
---@field registers_per_multi_processor integer The 32-bit registers of a multiprocessor.
---@field shared_memory_per_block integer The shared memory that a block gets without asking.
---@field shared_memory_per_block_optin integer The most shared memory that a block can ask for.
---@field shared_memory_per_multi_processor integer The shared memory of a multiprocessor.
---@field l2_cache_size integer The size of the L2 cache.
---@field clock_rate integer The multiprocessors' rated clock, in Hz.
---@field memory_clock_rate integer The memory's rated clock, in Hz.
---@field memory_bus_width integer The memory bus's width, in bits.
---@field peak_bandwidth integer The memory's peak rate, in bytes a second, or 0 if it is not known, as on a Jetson.
---@field ecc_enabled boolean Whether error correction is on.
---@field is_integrated boolean Whether it shares the host's memory.
---@field is_multi_gpu_board boolean Whether its board carries other GPUs.
---@field uuid string Empty on a `cpu` device.
---@field pci_bus_id string Empty on a `cpu` device.

---Describes a device, without starting it.
---@param which? Which The default is the current device.
---@return DeviceProperties
function gpu.get_device_properties(which) end

---A GPU whose memory another can reach.
---@class PeerLink
---@field device_id integer That GPU's index.
---@field type "peer" The kind of link.
---@field strength integer The driver's performance rank of the link.

---Where a device sits in the machine.
---@class Locality
---@field device string Its full name.
---@field numa_node? integer Nil where the system does not say.
---@field bus_id integer As in TensorFlow: the NUMA node plus one, or 0 for none.
---@field cpus integer[] The CPUs near it that this process may use.
---@field links PeerLink[] Its links to other GPUs.

---Locates each device, in order. One unknown name fails the whole call.
---@param names Which|Which[]
---@return Locality[]
function gpu.get_device_localities(names) end

---A buffer's contents: one number for all, a list as long as the buffer, a buffer to copy,
---"random" (uniform), "normal" (mean 0, deviation 1) or "iota" (0, 1, 2, …). Random data repeats
---from run to run, and differs between the buffers of one state.
---@alias Fill number|number[]|U64|U64[]|Buffer|"random"|"normal"|"iota"

---@class FillOptions
---@field fill? Fill The default is "random".
---@field min? number|U64 The least random value. The default is -1 for floats and 0 for integers.
---@field max? number|U64 Random floats stay below it, and integers may reach it. The default is 1 for floats and 100 for integers.
---@field seed? U64 Chooses the random data.

---@class BufferFile
---@field file string A `.npy` file, relative to the script. The buffer has its array's shape.
---@field type? ElementType Converts the elements. The default is the file's own type.

---Makes a filled buffer on the current device, or loads one from a `.npy` file. A buffer made in
---a benchmark's function is freed when its state ends.
---@param type ElementType
---@param count Count|Count[] The number of elements, or a row-major shape such as `{ rows, columns }`.
---@param options? FillOptions
---@return Buffer
---@overload fun(file: BufferFile): Buffer
function gpu.buffer(type, count, options) end

---Give one of `file` and `source`.
---@class KernelOptions
---@field file? string A `.cu`, `.cuh`, `.ptx` or `.cubin` file, relative to the script.
---@field source? string CUDA C++ text.
---@field name? string As in C++, such as "ns::gemm<float, 32>". It may be left out when there is one kernel.
---@field defines? table<string, number|string|boolean> Macros, by name.
---@field include? string|string[] Folders to search for headers, relative to the script.
---@field flags? string|string[] More flags for the compiler, as nvcc spells them.
---@field prelude? string C++ text to put before the file.
---@field arch? string Such as "sm_80". The default is the device's own, such as "sm_90a" or "sm_100a".
---@field compiler? "nvrtc"|"nvcc" The compiler for a GPU.

---Reads a kernel's source now, and compiles it in the background. Its first use waits, and raises
---any `compile` error. Call it again to pick up an edited file.
---@param options KernelOptions
---@return Kernel
function gpu.kernel(options) end

---Give one of `file`, `source` and `module`.
---@class CallableOptions
---@field name string As in C++, such as "ns::run<float>", or as in Python, such as "nn.functional.softmax".
---@field file? string A `.cu`, `.cpp`, `.so` or `.py` file, relative to the script.
---@field source? string CUDA C++ text.
---@field module? string A Python module, such as "torch".
---@field defines? table<string, number|string|boolean> For C++: macros, by name.
---@field include? string|string[] For C++: folders to search for headers, relative to the script.
---@field flags? string|string[] For C++: more flags for nvcc.
---@field prelude? string For C++: text to put before the file.
---@field arch? string For C++: such as "sm_80". The default is the device's own.
---@field libs? string|string[] For C++: libraries to link, as names such as "cublas", or as paths. Those of CUDA's headers that the file includes need no mention.
---@field signature? string For a `.so` whose symbol does not tell it, such as "void(float*, int, cudaStream_t)".
---@field python? string For Python: the interpreter. The default is the active environment's.
---@field arrays? "torch"|"cupy"|"numpy"|"jax" For Python: what a buffer becomes. The default is "torch".

---Names a host function in C++ or Python, to time or to use as a reference. C++ is compiled in the
---background, and Python is imported at the first call.
---@param options CallableOptions
---@return Callable
function gpu.callable(options) end

---Makes a stream on the current device.
---@return Stream
function gpu.stream() end

---Waits for all the work that is queued on a device, and raises any fault in it.
---@param which? Which The default is the current device.
function gpu.synchronize(which) end

---Divides and rounds up, as for the number of blocks that cover `count` elements.
---@param count Count
---@param divisor Count
---@return integer
function gpu.cdiv(count, divisor) end

---The bytes in an element.
---@param type ElementType
---@return integer
function gpu.sizeof(type) end

---A kernel argument that is passed by value, from `gpu.struct` or `gpu.tensor_map`.
---@class Struct

---A field in a list: `{ "f32", 1.5 }`, an array or a vector as `{ "i32", { 1, 2, 3 } }`,
---`{ "ptr", buffer }`, `{ "bool", true }`, a tensor map, or another Struct that is a list.
---@alias StructField [ElementType|"ptr"|"bool", number|number[]|U64|U64[]|Buffer|boolean|nil]|Struct

---Makes a struct from its members by name, as in `gpu.struct { scale = 1.5, x = buffer }`, or from
---a list of its fields in order, as in `gpu.struct { { "f32", 1.5 }, { "ptr", buffer } }`. A launch
---puts each value where the kernel's compiler has that member. A member that is missing, unknown or
---of another type is a `type` error there. By name, 0 clears a member of any type, a pointer too.
---A union takes a table with one of its members. The members of a base class, or of an anonymous
---struct or union, count as the outer struct's; give a hidden one as in `Base = { n = 1 }`. A
---`CUtensorMap` takes a `gpu.tensor_map`, and a vector takes a list of its lanes or their names. An
---8-bit float takes a number, or its bits as in `{ __x = 0x38 }`. On a GPU, an enum takes a negative
---value only if one of its enumerators is negative. In a list, nested structs and arrays may be
---flattened, and you may write out all of the padding as zeros; "u8" fields then stand for any
---bytes, which is the only way for a list to reach a union's members.
---@param members table<string, KernelArgument>|StructField[]
---@return Struct
function gpu.struct(members) end

---Dimensions are listed innermost first.
---@class TensorMapOptions
---@field buffer Buffer The tensor's memory, which gives the element type too.
---@field dims Count|Count[] The tensor's size in 1 to 5 dimensions.
---@field box Count|Count[] The size of one transfer in each dimension, up to 256.
---@field strides? Count|Count[] Bytes, for each dimension but the first. The default is densely packed.
---@field element_strides? Count|Count[] The step in each dimension, from 1 to 8. The default is 1.
---@field interleave? 0|16|32 In bytes. The default is 0, for none.
---@field swizzle? 0|32|64|128 In bytes. The default is 0, for none.
---@field l2_promotion? 0|64|128|256 In bytes. The default is 0, for none.
---@field oob_fill? "zero"|"nan" What a read outside the tensor gives. The default is "zero".

---Makes a TMA descriptor, with the meanings and limits of `cuTensorMapEncodeTiled`. It needs a GPU
---of sm_90 or later.
---@param options TensorMapOptions
---@return Struct
function gpu.tensor_map(options) end

---A GPU, or a `cpu` device. Two that stand for the same device are equal.
---@class Device
---@field id string Its short name, such as "gpu:0".
---@field full_name string Its name in TensorFlow's form.
---@field name string The product's name.
---@field kind "gpu"|"cpu" Whether it is a GPU or the emulation.
---@field index integer Its place among the devices of its kind, from 0.
local Device = {}

---Describes the device.
---@return DeviceProperties
function Device:properties() end

---Waits for all the work that is queued on it, and raises any fault in that work.
function Device:synchronize() end

---A typed array in a device's memory. `#buffer` is its number of elements, and offsets start at 0.
---Using a freed buffer, or another device's, is a `usage` error. A crash on its device loses it,
---and using it then is a `device` error.
---@class Buffer
---@operator len: integer
local Buffer = {}

---The type of its elements.
---@return ElementType
function Buffer:type() end

---The device that holds it.
---@return Device
function Buffer:device() end

---Adds its elements on the device: floats as doubles, and integers wrapping at 64 bits.
---@return number
function Buffer:sum() end

---Copies elements into a list. A `u64` from 2^63 on keeps its 64 bits, so it equals its hexadecimal
---literal and Lua prints it as negative; `("%u"):format(value)` gives its decimal digits.
---@param offset? Count The default is 0.
---@param count? Count The default reaches to the end.
---@return number[]
function Buffer:read(offset, count) end

---Copies a list into it.
---@param list number|number[]|U64|U64[]
---@param offset? Count The default is 0.
function Buffer:write(list, offset) end

---Sets every element.
---@param fill? Fill The default is "random".
---@param options? FillOptions
---@overload fun(self: Buffer, options: FillOptions)
function Buffer:fill(fill, options) end

---Copies a buffer of the same length into it, converting the elements if the types differ.
---A value that does not fit the buffer's type is an error.
---@param source Buffer
function Buffer:copy_from(source) end

---The length of each dimension. A Python function gets an array of this shape.
---@return integer[]
function Buffer:shape() end

---A view of the same memory with another shape, which must have as many elements.
---@param shape Count|Count[]
---@return Buffer
function Buffer:reshape(shape) end

---A view of a part of the same memory, with one dimension.
---@param offset Count
---@param count? Count The default reaches to the end.
---@return Buffer
function Buffer:slice(offset, count) end

---Writes it as a `.npy` file. NumPy has no bf16 or 8-bit floats, so those are written as f32.
---@param path string Relative to the working directory.
function Buffer:save(path) end

---Gives its memory back now. Otherwise that happens when it is collected, or its state ends.
function Buffer:free() end

---A `__global__` function. It is compiled for each kind of device that it meets.
---@class Kernel
local Kernel = {}

---A size is a number or a list of up to three.
---@class LaunchConfig
---@field grid Count|Count[] The blocks in the grid.
---@field block Count|Count[] The threads in a block.
---@field shared? Count Bytes of dynamic shared memory. Above 48 KB, the kernel's limit is raised for you.
---@field stream? Stream The default is the state's stream, or else the current device's own.
---@field cluster? Count|Count[] The blocks in a cluster, on sm_90 or later.
---@field cooperative? boolean Lets the whole grid synchronize.

---A value for a kernel's parameter or a struct's member. A list fills an array or a vector type
---such as `float4`, a table with names fills a struct, and nil is a null pointer. A pointer to
---`void`, bytes or a struct takes any buffer, and `float4*` takes `f32`.
---@alias KernelArgument number|U64|boolean|table|Buffer|Struct|nil

---Queues a launch and returns at once. The arguments are converted by the kernel's own signature.
---A wrong count, a number that does not fit or a buffer of the wrong type is a `type` error.
---@param config LaunchConfig
---@param ... KernelArgument
function Kernel:launch(config, ...) end

---@class KernelInfo
---@field name string As in C++.
---@field compiler string Such as "NVRTC 13.0".
---@field arch string Such as "sm_90a", or "cpu".
---@field max_threads integer The largest block that its registers and `__launch_bounds__` allow.
---@field shared integer Bytes of static shared memory.
---@field registers? integer The registers of a thread, on a GPU.
---@field stack? integer Bytes of a thread's stack frame, on a GPU.
---@field spill_stores? integer Bytes stored because registers ran out, on a GPU.
---@field spill_loads? integer Bytes loaded because registers ran out, on a GPU.
---@field parameters { name: string?, type: string }[] Its signature.

---Waits until it is compiled for the current device, and describes it.
---@return KernelInfo
function Kernel:info() end

---Sets the start of a `__constant__` or `__device__` variable from a typed list, from a buffer's
---contents, or from a value as a launch takes it. A list gives an array's first elements. Values
---that do not match the variable's own type are a `type` error. An array of structs takes a list of
---them. A typed list or a buffer may fill a struct if every member that it reaches has that type, or
---if it holds `u8`.
---@param name string
---@param type ElementType
---@param list number|number[]|U64|U64[]
---@overload fun(self: Kernel, name: string, buffer: Buffer)
---@overload fun(self: Kernel, name: string, value: KernelArgument)
function Kernel:set_constant(name, type, list) end

---A host function, which is called as `f(...)`. Inside `exec` the call is recorded, as a launch is,
---and elsewhere it is waited for. C++ takes arguments as a kernel does, less any `cudaStream_t`, which
---gets the state's stream. Python takes strings too, and a last table with names as keywords.
---@class Callable
---@overload fun(...: KernelArgument)
local Callable = {}

---The same Python function, whose returned arrays are copied into these buffers, outside the time.
---@param ... Buffer
---@return Callable
function Callable:into(...) end

---A queue of work on a device, which may run beside other streams' work.
---@class Stream
local Stream = {}

---The device that it belongs to.
---@return Device
function Stream:device() end

---Waits for its device's work, that of the other streams included.
function Stream:synchronize() end

---A number that tells it from its device's other streams. It is not a `cudaStream_t`, since the
---stream lives in the device's worker process.
---@return integer
function Stream:addressof() end
