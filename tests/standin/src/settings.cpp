#include "settings.hpp"

#include <cstdlib>
#include <fstream>
#include <set>
#include <sstream>

#include "log.hpp"

namespace standin {
namespace {

enum Units { PLAIN, TIME, BYTES };
constexpr struct {
  Units units;
  const char* name;
  double factor;
} SUFFIXES[] = {
    {PLAIN, "", 1},
    {TIME, "ns", 1}, {TIME, "us", 1e3}, {TIME, "ms", 1e6}, {TIME, "s", 1e9},
    {BYTES, "", 1}, {BYTES, "KiB", 1 << 10}, {BYTES, "MiB", 1 << 20}, {BYTES, "GiB", 1 << 30},
};

// README.md says how each was fitted to the launch times of real GPUs.
constexpr const char* REALISTIC =
    "tick=1024ns off_tick=0.15 noise=0.003 correlation=0.7 spikes=0.02 spike=0.015 first=1.06 "
    "shift=0.12 shift_every=600ms shift_lasts=100ms";

// A mistyped setting must not leave a test passing on the defaults.
[[noreturn]] void reject_setting(const std::string& word) {
  log_violation("STANDIN", "cannot use the setting " + word);
  std::_Exit(70);
}

double quantity(const std::string& value, Units units) {
  char* unit;
  const double number = std::strtod(value.c_str(), &unit);
  if (unit == value.c_str() || !(number >= 0)) reject_setting(value);
  for (const auto& suffix : SUFFIXES) {
    if (suffix.units == units && std::string(suffix.name) == unit) return number * suffix.factor;
  }
  reject_setting(value);
}

class Words {
 public:
  explicit Words(const char* line) { add(line ? line : ""); }

  std::vector<std::string> all(const std::string& key) {
    std::vector<std::string> values;
    for (const auto& word : words) {
      if (word.first == key) values.push_back(word.second);
    }
    unread.erase(key);
    return values;
  }

  // The last value wins, and `key@N` beats `key` on device N.
  std::string get(const std::string& key, std::string value, int device = -1) {
    for (const auto& general : all(key)) value = general;
    for (const auto& own : all(key + "@" + std::to_string(device))) value = own;
    return value;
  }

  std::map<std::string, Nanoseconds> kernels(int device) {
    const std::string prefix = "kernel.";
    std::map<std::string, Nanoseconds> durations;
    for (const auto& word : words) {
      if (word.first.rfind(prefix, 0) != 0) continue;
      const std::string key = word.first.substr(0, word.first.find('@')), value = get(key, "", device);
      if (!value.empty()) durations[key.substr(prefix.size())] = quantity(value, TIME) + 0.5;
    }
    return durations;
  }

  void reject_unread() const {
    if (!unread.empty()) reject_setting(*unread.begin());
  }

 private:
  void add(const char* line) {
    std::istringstream stream(line);
    for (std::string word; stream >> word;) {
      const size_t equals = word.find('=');
      if (equals == word.npos) reject_setting(word);
      if (word == "preset=realistic") {
        add(REALISTIC);
        continue;
      }
      words.emplace_back(word.substr(0, equals), word.substr(equals + 1));
      unread.insert(words.back().first);
    }
  }

  std::vector<std::pair<std::string, std::string>> words;
  std::set<std::string> unread;
};

void identify(Device& device) {
  device.uuid = "GPU-";
  for (int i = 0; i < 16; i++) {
    device.uuid_bytes[i] = i == 0 ? 0xa0 + device.index : 0x11 * i;
    device.uuid += text(i == 4 || i == 6 || i == 8 || i == 10 ? "-%02x" : "%02x", device.uuid_bytes[i]);
  }
  device.pci_id = text("0000:%02X:00.0", 0x10 + device.index);
}

std::vector<std::vector<Nanoseconds>> read_series(const std::string& path) {
  std::vector<std::vector<Nanoseconds>> all;
  std::ifstream file(path);
  bool begins = true;
  for (std::string line; std::getline(file, line); begins = line.empty()) {
    if (line.empty()) continue;
    if (begins) all.emplace_back();
    all.back().push_back(quantity(line, PLAIN));
  }
  if (all.empty() && !path.empty()) reject_setting("replay=" + path);
  return all;
}

Device read_device(Words& words, int index) {
  const auto number = [&](const char* key, const char* fallback, Units units = PLAIN) {
    return quantity(words.get(key, fallback, index), units);
  };
  Device device{};
  device.index = index;
  identify(device);
  const std::string letter(1, char('A' + (number("identical", "0") ? 0 : index)));
  device.name = "Stand-in GPU " + words.get("suffix", letter, index);
  device.sm = number("sm", "90");
  device.memory = number("memory", "1GiB", BYTES);
  device.l2 = number("l2", "50MiB", BYTES);
  device.memory_clock_khz = number("memory_clock", std::to_string(MEMORY_CLOCK_KHZ).c_str());
  device.bus_bits = number("bus_bits", std::to_string(BUS_BITS).c_str());
  device.integrated = number("integrated", "0");
  device.kernels = words.kernels(index);
  device.noise = number("noise", "0");
  device.correlation = number("correlation", "0");
  if (device.correlation >= 1) reject_setting("correlation, which is below 1");
  device.spikes = number("spikes", "0");
  device.spike = number("spike", "0.015");
  device.first = number("first", "1");
  device.shift = number("shift", "0");
  device.shift_every = number("shift_every", "600ms", TIME);
  device.shift_lasts = number("shift_lasts", "100ms", TIME);
  device.replay = read_series(words.get("replay", "", index));
  device.scale = number("scale", "1");
  device.tick = number("tick", "0ns", TIME) + 0.5;
  device.off_tick = number("off_tick", "0");
  device.ends_on_tick = number("ends_on_tick", "0");
  device.clock_ramp = number("clock_ramp", "0ns", TIME);
  device.throttle = number("throttle", "1");
  device.throttle_after = number("throttle_after", "0");
  const bool throttle_ends = !words.get("throttle_probes", "", index).empty();
  device.throttle_probes = throttle_ends ? u64(number("throttle_probes", "")) : FOR_EVER;
  device.throttle_reasons = number("throttle_reasons", "0");
  device.slow_with_clock = number("slow_with_clock", "0");
  device.other_process = number("other_process", "0");
  device.power_watts = number("power", "150");
  device.mean_power_watts = number("mean_power", "90");
  device.power_limit_watts = number("power_limit", "700");
  device.temperature = number("temperature", "40");
  return device;
}

InjectedFailure read_failure(const std::string& value) {
  std::istringstream stream(value);
  std::string function, code, after;
  std::getline(std::getline(std::getline(stream, function, ':'), code, ':'), after);
  if (code.empty()) reject_setting("fail=" + value);
  return {function, int(quantity(code, PLAIN)), after.empty() ? 0 : u64(quantity(after, PLAIN))};
}

Settings read_settings() {
  Words words(std::getenv("STANDIN"));
  const auto number = [&](const char* key, const char* fallback, Units units = PLAIN) {
    return quantity(words.get(key, fallback), units);
  };
  Settings all{};
  const int count = number("devices", "1");
  if (count > 16) reject_setting("devices, which is at most 16");
  for (int index = 0; index < count; index++) all.devices.push_back(read_device(words, index));
  for (const auto& value : words.all("fail")) all.failures.push_back(read_failure(value));
  all.driver = number("driver", "13000");
  all.init_error = number("init_error", "0");
  all.seed = number("seed", "1");
  all.process_noise = number("process_noise", "0");
  all.launch_cost = number("launch_cost", "0ns", TIME);
  all.realtime = number("realtime", "0");
  all.trace = number("trace", "0");
  all.nvml = number("nvml", "1");
  all.nvml_reversed = number("nvml_reversed", "0");
  all.wide_records = number("wide_records", "0");
  all.mps = number("mps", "0");
  all.nvlink = number("nvlink", "0");
  all.peer = number("peer", "0") || all.nvlink;
  words.all("elapsed_v2");  // Whoever sets LD_LIBRARY_PATH acts on this one.
  words.reject_unread();
  return all;
}

}  // namespace

const Settings& settings() {
  static const Settings& once = *new Settings(read_settings());  // Calls may come during exit.
  return once;
}

}  // namespace standin
