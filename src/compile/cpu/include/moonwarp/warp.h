// Lets the lanes of a warp meet.
#pragma once

namespace moonwarp {

static void release_stalled_warps() {}

}  // namespace moonwarp
