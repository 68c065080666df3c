#pragma once

#include "controller/objects/meta.hpp"
#include "controller/objects/resources.hpp"

namespace polydra::controller {

struct Node {
  Meta meta;
  bool ready = false;
  bool cordoned = false;
  /// The field managers that have set spec.unschedulable, as far as the server knows.
  std::vector<std::string> cordoned_by{};
  std::string boot_id{};

  /// A Node that is just registering has no such label yet.
  [[nodiscard]] bool may_be_linux() const {
    return meta.label("kubernetes.io/os").empty() || meta.label("kubernetes.io/os") == "linux";
  }

  static Watched watched() { return {resources::nodes}; }
  static std::optional<Node> parse(const Json& object);
  bool operator==(const Node&) const = default;
};

}  // namespace polydra::controller
