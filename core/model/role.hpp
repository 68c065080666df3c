#pragma once

namespace polydra::core {

/// Of two agents that overlap, only the leader offers a driver's devices.
enum class Role { none, standby, leader };

}  // namespace polydra::core
