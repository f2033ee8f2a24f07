// Stands in for the headers of libcu++ that the host's C++ library has too.
#pragma once

#include <array>
#include <cfloat>
#include <climits>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <tuple>
#include <type_traits>
#include <utility>

namespace cuda {
namespace std = ::std;
}
