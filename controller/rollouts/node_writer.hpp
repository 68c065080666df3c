#pragma once

#include "controller/rollouts/progress.hpp"
#include "controller/runtime/api.hpp"

namespace polydra::controller {

/// A rollout's writes to a Node. Each is refused if the Node has changed since it was read, and
/// brings `node` up to date.
class NodeWriter {
 public:
  NodeWriter(Api& api, Node& node) : api_(api), node_(node) {}

  // These go along with the next write.
  void drop_approval() { patch_["metadata"]["annotations"][approval_annotation] = nullptr; }
  void keep_approval() { patch_["metadata"]["annotations"][approval_annotation] = "true"; }
  void mark_host_managed() { patch_["metadata"]["labels"][host_managed_label] = "true"; }
  void note(const InstalledDriver& installed) {
    patch_["metadata"]["annotations"][installed_annotation] = to_annotation(installed);
  }

  /// Also cordons the node if the phase calls for that, and says so in `progress`.
  void save(Progress& progress);
  /// Gives up the slot. Returns whether the node stays cordoned.
  bool release(const Progress& progress);
  /// Does nothing if there is nothing to write.
  void flush();

 private:
  Api& api_;
  Node& node_;
  Json patch_;
};

}  // namespace polydra::controller
