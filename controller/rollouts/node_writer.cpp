#include "controller/rollouts/node_writer.hpp"

namespace polydra::controller {

void NodeWriter::save(Progress& progress) {
  // Whoever uncordons a failed node means it.
  if (!node_.cordoned && progress.phase != Phase::checking && progress.phase != Phase::failed) {
    patch_["spec"]["unschedulable"] = progress.cordoned = true;
  }
  if (node_.meta.label(progress_key) != name_of(progress.phase) || progress_of(node_) != progress) {
    patch_["metadata"]["labels"][progress_key] = name_of(progress.phase);
    patch_["metadata"]["annotations"][progress_key] = to_annotation(progress);
  }
  flush();
}

bool NodeWriter::release(const Progress& progress) {
  // Someone may have lifted our cordon and set their own, or have applied theirs on top of it.
  const auto& setters = node_.cordoned_by;
  const bool only_ours =
      progress.cordoned && std::all_of(setters.begin(), setters.end(),
                                       [](const auto& one) { return one == field_manager; });
  if (only_ours && node_.meta.annotation(keep_cordon_annotation) != "true")
    patch_["spec"]["unschedulable"] = nullptr;
  patch_["metadata"]["labels"][progress_key] = nullptr;
  patch_["metadata"]["annotations"][progress_key] = nullptr;
  flush();
  return node_.cordoned;
}

void NodeWriter::flush() {
  if (patch_.is_null()) return;
  patch_["metadata"]["resourceVersion"] = node_.meta.version.text;
  node_ = Node::parse(api_.patch(resources::nodes, node_.meta, std::exchange(patch_, {}))).value();
}

}  // namespace polydra::controller
