// The kernel's announcements of hot-plug, for which sysfs raises no inotify event.
#pragma once

#include "core/base/files.hpp"

namespace polydra::core {

/// If that is refused, there is no descriptor, and errno says why.
Fd open_uevents();

/// Reads one event, without waiting.
bool next_uevent_concerns_hardware(int socket);

}  // namespace polydra::core
