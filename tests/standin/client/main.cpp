// `client IMAGES CASE` runs a case. `client IMAGES compile FILE...` fills IMAGES, with the real NVRTC.
#include <nvrtc.h>

#include <filesystem>

#include "client.hpp"

namespace {

template <class GetSize, class Get>
void save(nvrtcProgram program, const std::string& name, GetSize get_size, Get get) {
  size_t size;
  OK(get_size(program, &size));
  std::string bytes(size, 0);
  OK(get(program, bytes.data()));
  std::ofstream(image_folder + "/" + name) << bytes;
}

void compile(const std::filesystem::path& path) {
  const std::string include = "-I" + std::string(std::getenv("MOONWARP_CUDA_HOME")) + "/include";
  const std::string cccl = include + "/cccl";
  const char* options[] = {"--no-cache", "-arch=sm_90", include.c_str(), cccl.c_str()};
  nvrtcProgram program;
  OK(nvrtcCreateProgram(&program, read_file(path).c_str(), path.c_str(), 0, nullptr, nullptr));
  expect(nvrtcCompileProgram(program, std::size(options), options) == NVRTC_SUCCESS, path.c_str());
  save(program, path.stem().string() + ".cubin", nvrtcGetCUBINSize, nvrtcGetCUBIN);
  save(program, path.stem().string() + ".ptx", nvrtcGetPTXSize, nvrtcGetPTX);
}

}  // namespace

int main(int count, char** words) {
  expect(count >= 3, "usage: client IMAGES CASE");
  image_folder = words[1];
  const std::string name = words[2];
  if (name == "compile") {
    for (int i = 3; i < count; i++) compile(words[i]);
    return 0;
  }
  std::printf("result %d\n", (MISUSES.count(name) ? MISUSES : USES).at(name)());
}
