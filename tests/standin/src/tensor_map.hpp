// What the stand-in encodes as a tensor map, so that a launch can find one among its arguments.
#pragma once

#include <string_view>

namespace standin {

constexpr std::string_view TENSOR_MAP_MARK = "a stand-in tensor map";

}  // namespace standin
