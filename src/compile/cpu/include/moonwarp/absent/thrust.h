// Thrust's namespace, empty, so that the compiler's errors tell a kernel that uses it.
#pragma once

namespace thrust {}
