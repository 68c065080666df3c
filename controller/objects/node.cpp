#include "controller/objects/node.hpp"

namespace polydra::controller {

std::optional<Node> Node::parse(const Json& object) {
  Node node{.meta = parse_meta(object),
            .ready = is_condition_true(object, "Ready"),
            .cordoned = bool_of(member(object, "spec"), "unschedulable"),
            .boot_id = text_of(member(member(object, "status"), "nodeInfo"), "bootID")};
  for (const auto& entry : items_of(member(object, "metadata"), "managedFields")) {
    if (member(member(entry, "fieldsV1"), "f:spec").contains("f:unschedulable"))
      node.cordoned_by.push_back(text_of(entry, "manager"));
  }
  return node;
}

}  // namespace polydra::controller
