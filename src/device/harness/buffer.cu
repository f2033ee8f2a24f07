// Fills, converts, compares and sums buffers, on a GPU and on the cpu device alike.
// It is one kernel with no headers, so that it costs one small compilation.

namespace moonwarp_harness {

typedef long long i64;
typedef unsigned long long u64;

// These mirror ElementType, and Operation, Job and Tally in job.rs.
enum Type { I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64, F8E4M3, F8E5M2 };
enum Operation { CONVERT, IOTA, UNIFORM, NORMAL, BLANK, DECOY, GATHER, COMPARE, SUM, MERGE };

struct Job {
  u64 operation, count;
  u64 run;  // Consecutive elements a thread takes: 1 coalesces on a GPU, many suit a CPU's cache.
  u64 target, target_type;  // With no target, CONVERT only looks for values that would not fit.
  u64 source, source_type;  // With no source, every source element is `literal`.
  u64 literal;
  u64 seed;
  // UNIFORM: least and most. NORMAL: mean and deviation. COMPARE: rtol and atol.
  // DECOY: a value moves by at least `second` plus `first` times its size.
  u64 first, second;
  u64 spacing;  // DECOY and GATHER take one element in each stretch of this many. `count` is of stretches.
  // COMPARE, SUM and MERGE: a Tally for each thread, so that the result needs no atomics and repeats.
  // CONVERT: a word that is set if a value does not fit.
  u64 report;
};

struct Tally {
  u64 visited;
  u64 wrong, worst_index;  // SUM counts NaNs, and names the first.
  double worst_excess, largest_error, largest_relative_error, largest_share;
  // Of the target in a SUM. COMPARE gives the source's checksum, as it reads the source anyway.
  double float_sum, largest_finite;
  u64 integer_sum, checksum;
};

template <class To, class From>
__device__ inline To same_bits(From from) {
  union {
    From from;
    To to;
  } both = {from};
  return both.to;
}

__device__ inline double infinity() { return same_bits<double>(0x7ffull << 52); }
__device__ inline double two_to(int exponent) { return same_bits<double>(u64(1023 + exponent) << 52); }
__device__ inline bool is_float(u64 type) { return type >= F16; }
__device__ inline bool is_float8(u64 type) { return type >= F8E4M3; }

// A float of 16 or 8 bits.
struct Format {
  int sign_bit, fraction_bits, bias;
  int largest;  // The bits of the largest finite value. What follows it is infinity, or in E4M3 NaN.
};

__device__ inline Format format_of(u64 type) {
  switch (type) {
    case F16: return {15, 10, 15, 0x7bff};
    case BF16: return {15, 7, 127, 0x7f7f};
    case F8E4M3: return {7, 3, 7, 0x7e};
    default: return {7, 2, 15, 0x7b};
  }
}

__device__ inline double widen(u64 bits, u64 type) {
  const Format format = format_of(type);
  const int nan = (1 << format.sign_bit) - 1, unsigned_bits = int(bits) & nan;
  double size;
  if (unsigned_bits > format.largest) {
    size = unsigned_bits == nan || unsigned_bits > format.largest + 1 ? same_bits<double>(~0ull >> 1) : infinity();
  } else {
    const int stored = unsigned_bits >> format.fraction_bits, exponent = stored ? stored : 1;
    const int steps = unsigned_bits - ((exponent - 1) << format.fraction_bits);
    size = steps * two_to(exponent - format.bias - format.fraction_bits);
  }
  return bits >> format.sign_bit ? -size : size;
}

// Rounds once, to nearest and to even on a tie.
__device__ inline u64 narrow(double value, u64 type) {
  const Format format = format_of(type);
  if (value != value) return (1 << format.sign_bit) - 1;
  const u64 bits = same_bits<u64>(value), sign = bits >> 63 << format.sign_bit, too_large = format.largest + 1;
  int exponent = int(bits >> 52 & 0x7ff) - 1023;
  if (exponent > format.bias + 1) return sign | too_large;
  if (exponent < 1 - format.bias) exponent = 1 - format.bias;
  const u64 steps = u64(rint(fabs(value) * two_to(format.fraction_bits - exponent)));
  const u64 size = (u64(exponent + format.bias - 1) << format.fraction_bits) + steps;
  return sign | (size < too_large ? size : too_large);
}

// A "word" is an element in 64 bits: an integer extended by its own sign, a float as a double.
__device__ inline u64 load(u64 address, u64 type, u64 i) {
  switch (type) {
    case I8: return u64(i64(((const signed char*)address)[i]));
    case I16: return u64(i64(((const short*)address)[i]));
    case I32: return u64(i64(((const int*)address)[i]));
    case U8: return ((const unsigned char*)address)[i];
    case U16: return ((const unsigned short*)address)[i];
    case U32: return ((const unsigned*)address)[i];
    case F16: return same_bits<u64>(widen(((const unsigned short*)address)[i], F16));
    case BF16: return same_bits<u64>(widen(((const unsigned short*)address)[i], BF16));
    case F8E4M3: case F8E5M2: return same_bits<u64>(widen(((const unsigned char*)address)[i], type));
    case F32: return same_bits<u64>(double(((const float*)address)[i]));
    default: return ((const u64*)address)[i];
  }
}

__device__ inline void store(u64 address, u64 type, u64 i, u64 word) {
  const double value = same_bits<double>(word);
  switch (type) {
    case I8: case U8: ((unsigned char*)address)[i] = (unsigned char)word; break;
    case I16: case U16: ((unsigned short*)address)[i] = (unsigned short)word; break;
    case I32: case U32: ((unsigned*)address)[i] = unsigned(word); break;
    case F16: ((unsigned short*)address)[i] = (unsigned short)narrow(value, F16); break;
    case BF16: ((unsigned short*)address)[i] = (unsigned short)narrow(value, BF16); break;
    case F8E4M3: case F8E5M2: ((unsigned char*)address)[i] = (unsigned char)narrow(value, type); break;
    case F32: ((float*)address)[i] = float(value); break;
    default: ((u64*)address)[i] = word;
  }
}

__device__ inline double as_double(u64 word, u64 type) {
  return is_float(type) ? same_bits<double>(word) : type == U64 ? double(word) : double(i64(word));
}

// A float becomes an integer by dropping its fraction, and NaN becomes 0.
__device__ inline u64 convert(u64 word, u64 from, u64 to) {
  if (is_float(to)) return same_bits<u64>(as_double(word, from));
  if (!is_float(from)) return word;
  const double value = same_bits<double>(word);
  if (value >= two_to(to == U64 ? 64 : 63)) return to == U64 ? ~0ull : ~0ull >> 1;
  if (value <= -two_to(63)) return 1ull << 63;
  return value > 0 ? u64(value) : value < 0 ? u64(i64(value)) : 0;
}

// Rounding, and dropping a fraction, are what a conversion is for. Wrapping and overflow are not.
__device__ inline bool fits(u64 word, u64 from, u64 to) {
  const double value = as_double(word, from);
  if (is_float(to)) {
    const double rounded = to == F64 ? value : to == F32 ? double(float(value)) : widen(narrow(value, to), to);
    return fabs(rounded) < infinity() || rounded == value || value != value;
  }
  const bool is_signed = to <= I64;
  const int bits = (8 << to % 4) - is_signed;
  if (is_float(from)) return trunc(value) >= (is_signed ? -two_to(bits) : 0) && value < two_to(bits);
  if (value < 0) return is_signed && ~word >> bits == 0;
  return bits == 64 || word >> bits == 0;
}

// SplitMix64's finaliser on a counter, so that any thread can make any element.
__device__ inline u64 random_bits(u64 seed, u64 i) {
  u64 z = seed + (i + 1) * 0x9e3779b97f4a7c15ull;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9ull;
  z = (z ^ z >> 27) * 0x94d049bb133111ebull;
  return z ^ z >> 31;
}

__device__ inline u64 uniform(const Job& job, u64 i) {
  const u64 bits = random_bits(job.seed, i), span = job.second - job.first + 1;
  if (!is_float(job.target_type)) return job.first + (span ? bits % span : bits);
  const double least = same_bits<double>(job.first), most = same_bits<double>(job.second);
  const double share = double(i64(bits >> 11)) * two_to(-53);
  return same_bits<u64>(least * (1 - share) + most * share);
}

// What a uniform float that was rounded up to its bound becomes. A few in a hundred 8-bit floats
// are, so those take the next value down: the lower bound would shift their mean.
__device__ inline u64 below_bound(const Job& job) {
  if (!is_float8(job.target_type) || same_bits<double>(job.first) == same_bits<double>(job.second)) return job.first;
  const double bound = same_bits<double>(job.second);
  const u64 bits = narrow(bound, job.target_type);
  return same_bits<u64>(widen(bound > 0 ? bits - 1 : (bits | 0x80) + 1, job.target_type));
}

__device__ inline u64 normal(const Job& job, u64 i) {
  const u64 bits = random_bits(job.seed, i);
  const double radius = sqrt(-2 * log((double(i64(bits >> 32)) + 1) * two_to(-32)));
  const double z = radius * cos(double(i64(bits & 0xffffffff)) * two_to(-31) * 3.141592653589793);
  const double value = same_bits<double>(job.first) + same_bits<double>(job.second) * z;
  return convert(same_bits<u64>(is_float(job.target_type) ? value : rint(value)), F64, job.target_type);
}

// A wrong value that looks like a right one. A NaN becomes a large number that its type holds.
__device__ inline u64 decoy(const Job& job, u64 word, u64 bits) {
  const double value = as_double(word, job.target_type);
  const double step = same_bits<double>(job.second) + same_bits<double>(job.first) * fabs(value);
  if (!is_float(job.target_type)) {
    if (step < 1) return word ^ 1;
    return step < two_to(62) && value <= step ? word + u64(step) : word ^ (bits | 1);
  }
  const double large = job.target_type == F8E4M3 ? 448 : 30000;
  if (!(fabs(value) < infinity())) return same_bits<u64>(bits >> 63 ? large : -large);
  const double moved = value + copysign(step, step - value);
  // An 8-bit float has little room above, where it would turn into the NaN that a decoy is not to be.
  if (is_float8(job.target_type) && moved > large && moved > value) return same_bits<u64>(value > 0 ? -large : large);
  return same_bits<u64>(moved);
}

__device__ inline double distance(u64 got, u64 got_type, u64 want, u64 want_type) {
  const double a = as_double(got, got_type), b = as_double(want, want_type);
  const bool has_float = is_float(got_type) || is_float(want_type);
  // The usual case comes first: a CPU cannot predict which floats are exactly equal.
  if (has_float && fabs(a - b) < infinity()) return fabs(a - b);
  if (a != b) return a == a && b == b ? fabs(a - b) : infinity();
  if (has_float) return 0;
  return fabs(double(i64(got - want)));  // Doubles cannot tell large neighbours apart.
}

__device__ inline void keep_larger(double& largest, double value) {
  if (value > largest) largest = value;
}

// It depends on each element's place too.
__device__ inline u64 checksum(u64 word, u64 i) { return (word ^ word >> 32) * (2 * i + 1); }

__device__ inline void compare(const Job& job, u64 i, u64 want, Tally& tally) {
  if (job.source) tally.checksum += checksum(want, i);
  const u64 got = load(job.target, job.target_type, i);
  const double error = distance(got, job.target_type, want, job.source_type);
  const double size = fabs(as_double(want, job.source_type));
  const double allowed = same_bits<double>(job.second) + same_bits<double>(job.first) * size;
  if (error > tally.largest_share * allowed) tally.largest_share = error / allowed;
  if (error <= allowed && error < infinity()) return;
  if (error == 0) return;  // For an infinity, `allowed` can be NaN.
  const double excess = error < infinity() ? error - allowed : infinity();
  if (tally.wrong++ == 0 || excess > tally.worst_excess) {
    tally.worst_excess = excess;
    tally.worst_index = i;
  }
  keep_larger(tally.largest_error, error);
  keep_larger(tally.largest_relative_error, error / size);
}

__device__ inline void add(u64 word, u64 type, u64 i, Tally& tally) {
  const double value = as_double(word, type);
  if (value != value && tally.wrong++ == 0) tally.worst_index = i;
  if (fabs(value) < infinity()) keep_larger(tally.largest_finite, fabs(value));
  tally.float_sum += value;
  tally.integer_sum += word;
  tally.checksum += checksum(word, i);
}

__device__ inline void merge(const Tally part, Tally& tally) {
  const bool is_worse = part.worst_excess > tally.worst_excess ||
                        (part.worst_excess == tally.worst_excess && part.worst_index < tally.worst_index);
  if (part.wrong && (is_worse || !tally.wrong)) {
    tally.worst_excess = part.worst_excess;
    tally.worst_index = part.worst_index;
  }
  tally.visited += part.visited;
  tally.wrong += part.wrong;
  keep_larger(tally.largest_error, part.largest_error);
  keep_larger(tally.largest_relative_error, part.largest_relative_error);
  keep_larger(tally.largest_share, part.largest_share);
  tally.float_sum += part.float_sum;
  keep_larger(tally.largest_finite, part.largest_finite);
  tally.integer_sum += part.integer_sum;
  tally.checksum += part.checksum;
}

__device__ inline u64 within_stretch(const Job& job, u64 stretch) {
  return stretch * job.spacing + (job.spacing > 1 ? random_bits(~job.seed, stretch) % job.spacing : 0);
}

template <int operation>
__device__ inline void visit(const Job& job, u64 i, Tally& tally) {
  const u64 type = job.target_type;
  if (operation == MERGE) return merge(((const Tally*)job.source)[i], tally);
  if (operation == SUM) return add(load(job.target, type, i), type, i, tally);
  if (operation == DECOY) {  // With a literal, only NaNs are replaced.
    const u64 at = within_stretch(job, i), word = load(job.target, type, at);
    const double value = as_double(word, type);
    if (!job.literal || value != value) store(job.target, type, at, decoy(job, word, random_bits(job.seed, i)));
    return;
  }
  const u64 at = operation == GATHER ? within_stretch(job, i) : i;
  const u64 source = job.source ? load(job.source, job.source_type, at) : job.literal;
  switch (operation) {
    case CONVERT:
      if (job.report && !fits(source, job.source_type, type)) *(u64*)job.report = 1;
      if (job.target) store(job.target, type, i, convert(source, job.source_type, type));
      return;
    case GATHER: return store(job.target, type, i, convert(source, job.source_type, type));
    case IOTA: return store(job.target, type, i, convert(i, U64, type));
    case NORMAL: return store(job.target, type, i, normal(job, i));
    case UNIFORM:
      store(job.target, type, i, uniform(job, i));
      // Rounding can reach the upper bound, which a float's range leaves out.
      if (is_float(type) && as_double(load(job.target, type, i), type) >= same_bits<double>(job.second)) {
        store(job.target, type, i, below_bound(job));
      }
      return;
    case BLANK:  // Integers have no NaN, so they get a value far from the right one.
      return store(job.target, type, i,
                   is_float(type) ? ~0ull >> 1 : convert(source, job.source_type, type) ^ 0x5a5a5a5a5a5a5a5aull);
    default: return compare(job, i, source, tally);
  }
}

// Most checks are of f32 alone, and are several times as fast where the compiler knows that.
template <int operation, bool is_f32 = false>
__device__ inline void sweep(Job job) {
  if (is_f32) job.target_type = job.source_type = F32;
  const u64 thread = u64(blockIdx.x) * blockDim.x + threadIdx.x;
  const u64 stride = u64(gridDim.x) * blockDim.x * job.run;
  Tally tally = {};
  for (u64 start = thread * job.run; start < job.count; start += stride) {
    const u64 end = start + job.run < job.count ? start + job.run : job.count;
    for (u64 i = start; i < end; i++) visit<operation>(job, i, tally);
    if (operation != MERGE) tally.visited += end - start;
  }
  if (operation >= COMPARE) ((Tally*)job.report)[thread] = tally;
}

}  // namespace moonwarp_harness

extern "C" __global__ void moonwarp_buffer(moonwarp_harness::Job job) {
  using namespace moonwarp_harness;
  const bool is_f32 = job.target_type == F32 && job.source_type == F32;
  switch (job.operation) {
    case CONVERT: return sweep<CONVERT>(job);
    case IOTA: return sweep<IOTA>(job);
    case UNIFORM: return sweep<UNIFORM>(job);
    case NORMAL: return sweep<NORMAL>(job);
    case BLANK: return is_f32 ? sweep<BLANK, true>(job) : sweep<BLANK>(job);
    case DECOY: return is_f32 ? sweep<DECOY, true>(job) : sweep<DECOY>(job);
    case GATHER: return sweep<GATHER>(job);
    case COMPARE: return is_f32 ? sweep<COMPARE, true>(job) : sweep<COMPARE>(job);
    case SUM: return is_f32 ? sweep<SUM, true>(job) : sweep<SUM>(job);
    default: return sweep<MERGE>(job);
  }
}
