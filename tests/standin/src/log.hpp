// The file named by STANDIN_LOG, which several processes append to.
#pragma once

#include <string>

namespace standin {

__attribute__((format(printf, 1, 2))) std::string text(const char* format, ...);
void log_line(const std::string& line);
void log_violation(const char* function, const std::string& what);

}  // namespace standin
