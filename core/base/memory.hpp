#pragma once

namespace polydra::core {

/// Unmaps the code and constants of the program and its libraries, and offers them to the kernel to
/// reclaim first. Much was needed only to load and start; what is still used comes back by itself.
void release_startup_pages();

}  // namespace polydra::core
