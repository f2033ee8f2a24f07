// The limits that cuda.h lists for a tiled tensor map. The packed 4- and 6-bit types are left out.
#include "tensor_map.hpp"

#include "driver.hpp"

namespace standin {
namespace {

void tensor_rule(bool holds, const char* rule) {
  if (!holds) refuse(CUDA_ERROR_INVALID_VALUE, rule);
}

unsigned element_size(CUtensorMapDataType type) {
  constexpr unsigned SIZES[] = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4};
  tensor_rule(size_t(type) < std::size(SIZES), "the data type is unknown");
  return SIZES[type];
}

}  // namespace
}  // namespace standin

using namespace standin;

CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank, void* address,
                                const cuuint64_t* dims, const cuuint64_t* strides, const cuuint32_t* box,
                                const cuuint32_t* steps, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  return call(__func__, [&] {
    if (current->device->sm < 90) refuse(CUDA_ERROR_NOT_SUPPORTED, "tensor maps need sm_90");
    if (!map || reinterpret_cast<u64>(map) % 64) violate(CUDA_ERROR_INVALID_VALUE, "the map is not aligned to 64");
    if (!dims || !box || !steps || (rank > 1 && !strides)) violate(CUDA_ERROR_INVALID_VALUE, "an array is null");
    Range first{reinterpret_cast<CUdeviceptr>(address), 1, false};
    locate_or_violate(first);
    const bool plain = interleave == CU_TENSOR_MAP_INTERLEAVE_NONE, wide = interleave == CU_TENSOR_MAP_INTERLEAVE_32B;
    const unsigned alignment = wide ? 32 : 16, size = element_size(type);
    tensor_rule(interleave <= 2 && swizzle <= 6 && promotion <= 3 && fill <= 1, "an option is unknown");
    tensor_rule(rank >= (plain ? 1 : 3) && rank <= 5, "the rank is out of range");
    tensor_rule(first.address % alignment == 0, "the address is misaligned");
    for (unsigned i = 0; i < rank; i++) {
      tensor_rule(dims[i] >= 1 && dims[i] <= 1ull << 32, "a dimension is out of range");
      tensor_rule(box[i] >= 1 && box[i] <= 256, "a box dimension is out of range");
      tensor_rule(steps[i] >= 1 && steps[i] <= 8, "an element stride is out of range");
      if (i) tensor_rule(strides[i - 1] % alignment == 0 && strides[i - 1] < 1ull << 40, "a stride is misaligned");
    }
    const unsigned row = box[0] * size;
    tensor_rule(!plain || row % 16 == 0, "the box's row is no multiple of 16 bytes");
    tensor_rule(!plain || !swizzle || row <= 16u << std::min<int>(swizzle, 3), "the box's row exceeds the swizzle");
    tensor_rule(!wide || swizzle == CU_TENSOR_MAP_SWIZZLE_32B, "a 32-byte interleave needs a 32-byte swizzle");
    tensor_rule(!fill || type >= CU_TENSOR_MAP_DATA_TYPE_FLOAT16, "only floats can be filled with NaN");
    std::memset(map, 0, sizeof *map);
    std::memcpy(map, TENSOR_MAP_MARK.data(), TENSOR_MAP_MARK.size());
  });
}
