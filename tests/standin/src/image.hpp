// What a cubin or PTX text says about its kernels and globals.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "settings.hpp"

namespace standin {

using Dim = std::array<unsigned, 3>;
inline u64 volume(const Dim& dim) { return u64(dim[0]) * dim[1] * dim[2]; }

struct Parameter {
  unsigned offset, size;
};

struct KernelInfo {
  std::string symbol;
  std::vector<Parameter> parameters;
  unsigned registers = 32, static_shared = 0, local_bytes = 0, launch_bound = 1024;
  Dim cluster = {};

  unsigned parameter_bytes() const {
    return parameters.empty() ? 0 : parameters.back().offset + parameters.back().size;
  }
};

struct GlobalInfo {
  std::string symbol;
  u64 size;
  const char* initial;  // Into the image; null for zeros.
};

struct Image {
  int sm = 0;
  char suffix = 0;      // 'a' or 'f', as in sm_100a.
  int ptx_version = 0;  // 808 for 8.8, and 0 for a cubin.
  std::vector<KernelInfo> kernels;
  std::vector<GlobalInfo> globals;
};

std::optional<Image> read_image(const char* bytes);

// `saxpy` for `_Z5saxpyifPKfS0_Pf`, with no namespace or template arguments.
std::string base_name(const std::string& symbol);

}  // namespace standin
