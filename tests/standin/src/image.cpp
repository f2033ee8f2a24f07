#include "image.hpp"

#include <elf.h>

#include <cstdio>
#include <cstring>
#include <sstream>

namespace standin {
namespace {

template <class T>
T read_at(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

// The records of .nv.info sections, as `cuobjdump -elf` names them.
enum Record : unsigned char {
  MAX_THREADS = 0x05,
  MIN_STACK_SIZE = 0x12,
  KPARAM_INFO = 0x17,
  REGCOUNT = 0x2f,
  CTA_PER_CLUSTER = 0x3d,
  KPARAM_INFO_V2 = 0x45,
};

class Cubin {
 public:
  explicit Cubin(const char* bytes) : bytes(bytes), header(read_at<Elf64_Ehdr>(bytes)) {}

  std::optional<Image> read() const {
    if (header.e_machine != EM_CUDA) return {};
    Image image;
    image.sm = sm();
    if (is_specific()) image.suffix = 'a';
    const Elf64_Shdr symbols = section(".symtab");
    for (unsigned i = 0; i < symbols.sh_size / sizeof(Elf64_Sym); i++) {
      const auto symbol = read_at<Elf64_Sym>(bytes + symbols.sh_offset + i * sizeof(Elf64_Sym));
      const char* name = bytes + section(symbols.sh_link).sh_offset + symbol.st_name;
      const int type = ELF64_ST_TYPE(symbol.st_info), is_entry = symbol.st_other & 0x10;
      if (type == STT_FUNC && is_entry) image.kernels.push_back(kernel(name, i));
      if (type != STT_OBJECT || symbol.st_shndx == SHN_UNDEF || symbol.st_shndx >= header.e_shnum) continue;
      const Elf64_Shdr home = section(symbol.st_shndx);
      const char* initial = home.sh_type == SHT_NOBITS ? nullptr : bytes + home.sh_offset + symbol.st_value;
      if (symbol.st_size) image.globals.push_back({name, symbol.st_size, initial});
    }
    return image;
  }

 private:
  const char* bytes;
  Elf64_Ehdr header;

  int sm() const { return (header.e_flags >> (header.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0)) & 0xff; }

  // CUDA 12 sets a flag, and CUDA 13 the first record of .nv.compat.
  bool is_specific() const {
    const Elf64_Shdr compat = section(".nv.compat");
    if (compat.sh_size >= 3 && std::memcmp(bytes + compat.sh_offset, "\2\11\1", 3) == 0) return true;
    return header.e_flags & (header.e_ident[EI_ABIVERSION] >= 8 ? 0x8 : 0x800);
  }

  Elf64_Shdr section(unsigned index) const {
    return read_at<Elf64_Shdr>(bytes + header.e_shoff + index * header.e_shentsize);
  }

  // A missing section reads as an empty one.
  Elf64_Shdr section(const std::string& name) const {
    const char* names = bytes + section(header.e_shstrndx).sh_offset;
    for (unsigned i = 0; i < header.e_shnum; i++) {
      if (name == names + section(i).sh_name) return section(i);
    }
    return {};
  }

  // A record is a format byte, a kind byte and 16 bits, which in format 4 count the bytes that follow.
  template <class Visit>
  void each_record(const std::string& name, Visit visit) const {
    const Elf64_Shdr info = section(name);
    for (const char *at = bytes + info.sh_offset, *end = at + info.sh_size; at < end; at += 4) {
      if (at[0] != 4) continue;
      visit(Record(at[1]), at + 4);
      at += read_at<uint16_t>(at + 2);
    }
  }

  KernelInfo kernel(const std::string& name, unsigned symbol_index) const {
    KernelInfo info;
    info.symbol = name;
    const unsigned shared = section(".nv.shared." + name).sh_size;
    const unsigned reserved = sm() >= 90 && shared >= 1024 ? 1024 : 0;  // The system's own share.
    info.static_shared = shared - reserved;
    each_record(".nv.info", [&](Record kind, const char* data) {
      if (read_at<unsigned>(data) != symbol_index) return;
      if (kind == REGCOUNT) info.registers = read_at<unsigned>(data + 4);
      if (kind == MIN_STACK_SIZE) info.local_bytes = read_at<unsigned>(data + 4);
    });
    each_record(".nv.info." + name, [&](Record kind, const char* data) {
      if (kind == MAX_THREADS) info.launch_bound = volume(read_at<Dim>(data));
      if (kind == CTA_PER_CLUSTER) info.cluster = read_at<Dim>(data);
      if (kind != KPARAM_INFO && kind != KPARAM_INFO_V2) return;
      const unsigned ordinal = read_at<uint16_t>(data + 4), packed = read_at<unsigned>(data + 8);
      if (info.parameters.size() <= ordinal) info.parameters.resize(ordinal + 1);
      info.parameters[ordinal] = {read_at<uint16_t>(data + 6), kind == KPARAM_INFO ? packed >> 18 : packed & 0xffff};
    });
    return info;
  }
};

// `.param .u64 .ptr .align 1 name` or `.param .align 8 .b8 name[24]`.
void add_ptx_parameter(KernelInfo& kernel, const std::string& declaration) {
  std::istringstream words(declaration);
  unsigned size = 0, alignment = 0, count = 1;
  for (std::string word; words >> word;) {
    unsigned bits;
    if (word == ".align" && !size) words >> alignment;
    if (std::sscanf(word.c_str(), ".%*1[bfsu]%u", &bits) == 1) size = bits / 8;
    std::sscanf(word.c_str(), "%*[^[][%u]", &count);
  }
  if (!size) return;
  if (!alignment) alignment = size;
  kernel.parameters.push_back({(kernel.parameter_bytes() + alignment - 1) / alignment * alignment, size * count});
}

KernelInfo read_ptx_entry(const std::string& head) {
  KernelInfo kernel;
  const size_t open = head.find('('), close = head.find(')'), bound = head.find(".maxntid");
  std::istringstream(head.substr(0, open)) >> kernel.symbol;
  std::istringstream list(open == head.npos ? "" : head.substr(open + 1, close - open - 1));
  for (std::string declaration; std::getline(list, declaration, ',');) add_ptx_parameter(kernel, declaration);
  if (bound != head.npos) {
    Dim most = {1, 1, 1};
    std::sscanf(&head[bound], ".maxntid %u , %u , %u", &most[0], &most[1], &most[2]);
    kernel.launch_bound = volume(most);
  }
  return kernel;
}

std::optional<Image> read_ptx(const char* source) {
  Image image;
  const char *version = std::strstr(source, ".version"), *target = std::strstr(source, ".target");
  int major, minor;
  if (!version || std::sscanf(version, ".version %d.%d", &major, &minor) != 2) return {};
  image.ptx_version = 100 * major + minor;
  if (!target || std::sscanf(target, ".target sm_%d%c", &image.sm, &image.suffix) < 1) return {};
  for (const char* at = source; (at = std::strstr(at, ".entry "));) {
    at += std::strlen(".entry ");
    image.kernels.push_back(read_ptx_entry({at, std::strcspn(at, "{")}));
  }
  return image;
}

}  // namespace

std::optional<Image> read_image(const char* bytes) {
  return std::strncmp(bytes, ELFMAG, SELFMAG) == 0 ? Cubin(bytes).read() : read_ptx(bytes);
}

std::string base_name(const std::string& symbol) {
  if (symbol.rfind("_Z", 0) != 0) return symbol;
  const bool nested = symbol[2] == 'N';
  std::string name = symbol;
  const char* at = symbol.c_str() + 2 + nested;
  do {
    char* start;
    const size_t length = std::strtoul(at + (*at == 'L'), &start, 10);
    if (length == 0 || length > std::strlen(start)) break;
    name.assign(start, length);
    at = start + length;
  } while (nested);
  return name;
}

}  // namespace standin
