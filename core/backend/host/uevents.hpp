#pragma once

#include <functional>

namespace polydra::core {

/// Calls back, for the rest of this process's life, when the kernel announces a change to a PCI
/// function or a device node. sysfs sends no inotify events, so this is the only word of those.
/// Throws if the announcements cannot be had.
void listen_for_uevents(std::function<void()> on_event);

}  // namespace polydra::core
