#include "core/kube/rollout.hpp"

#include "core/base/error.hpp"
#include "core/base/json.hpp"

namespace polydra::core {

std::string driver_being_replaced(const TextMap& node_annotations) {
  if (!node_annotations.contains(rollout_annotation)) return "";
  Json progress;
  try {
    progress = parse_json(node_annotations.at(rollout_annotation), rollout_annotation);
  } catch (const Error&) {
    return "";  // The controller reports it, and starts no installer.
  }
  const auto phase = text_of(progress, "phase");
  // A drain needs the backend to unprepare its claims, and an installer may outlive its timeout.
  const bool is_replaced = phase == "Installing" || phase == "Rebooting" ||
                           (phase == "Draining" && progress.contains("drainedAt")) ||
                           (phase == "Failed" && text_of(progress, "failedIn") == "Installing");
  return is_replaced ? text_of(progress, "driverName") : "";
}

}  // namespace polydra::core
