// Says in a line how things stand on one node.
#pragma once

#include "controller/kubectl/why/allocator.hpp"

namespace polydra::controller::kubectl::why {

/// Such as "npu1 is unhealthy since ... (its heartbeat has stopped)". A partition's fault or cordon
/// is told as that of its chip. Empty for a device in service.
std::vector<std::string> state_texts(const Pool& pool, const core::DeviceState& state);

struct NodeText {
  /// Which of the matching devices are free, which are held and by whom, and which are out of
  /// service.
  std::string line{};
  /// The holders that have not started.
  std::vector<ObjectName> unstarted{};
};

NodeText node_text(const std::string& node, const NodeFit& fit, const Facts& facts);

}  // namespace polydra::controller::kubectl::why
