// Enough of wmma for a file's other kernels to compile.
#pragma once

#include "cuda_bf16.h"

namespace nvcuda::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
enum layout_t { mem_row_major, mem_col_major };

namespace precision {
typedef float tf32;
}

template <class Use, int M, int N, int K, class T, class Layout = void>
struct fragment {
  static constexpr int num_elements = 8, num_storage_elements = 8;
  using element_type = T;
  T x[num_elements];
};

MOONWARP_REFUSED(void, fill_fragment, tensor_cores)
MOONWARP_REFUSED(void, load_matrix_sync, tensor_cores)
MOONWARP_REFUSED(void, store_matrix_sync, tensor_cores)
MOONWARP_REFUSED(void, mma_sync, tensor_cores)
MOONWARP_REFUSED(float, __float_to_tf32, tensor_cores)

}  // namespace nvcuda::wmma
