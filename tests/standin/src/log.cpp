#include "log.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>

namespace standin {

std::string text(const char* format, ...) {
  char buffer[2048];
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(buffer, sizeof buffer, format, arguments);
  va_end(arguments);
  return buffer;
}

// One unbuffered write a line, so that lines neither interleave nor die with a killed worker.
void log_line(const std::string& line) {
  static const char* const path = std::getenv("STANDIN_LOG");
  if (!path) return;
  static const int file = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
  const std::string whole = line + "\n";
  if (write(file, whole.data(), whole.size()) < 0) {
    std::perror("STANDIN_LOG");
    std::_Exit(70);
  }
}

void log_violation(const char* function, const std::string& what) {
  const std::string line = text("VIOLATION pid=%d %s: %s", getpid(), function, what.c_str());
  std::fprintf(stderr, "%s\n", line.c_str());
  log_line(line);
}

}  // namespace standin
