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
  /// Such as "Ubuntu 24.04.1 LTS".
  std::string os_image{};

  /// A Node that is just registering has no such label yet.
  [[nodiscard]] bool may_be_linux() const {
    return meta.label("kubernetes.io/os").empty() || meta.label("kubernetes.io/os") == "linux";
  }

  static Watched watched() { return {resources::nodes}; }
  static std::optional<Node> parse(const Json& object);
  bool operator==(const Node&) const = default;
};

/// The nodes that a pod's nodeSelector and required node affinity allow.
class NodeSelection {
 public:
  /// From anything that has those two fields, as a pod's spec does. Throws at a term that the
  /// scheduler would refuse.
  static NodeSelection parse(const Json& spec);
  static NodeSelection none() {
    NodeSelection selection;
    selection.terms_.emplace();
    return selection;
  }

  [[nodiscard]] bool selects(const Meta& node) const;
  /// Says which requirements of the affinity a new node with these labels would fail, or returns
  /// empty if it would meet a term. A label for which `is_assumed` holds may have any value.
  [[nodiscard]] std::string unmet_by(
      const TextMap& labels, const std::function<bool(const std::string&)>& is_assumed) const;
  bool operator==(const NodeSelection&) const = default;

 private:
  struct Requirement {
    /// Nothing for the node's name.
    std::optional<std::string> label;
    std::string operation;
    std::vector<std::string> values;

    static Requirement parse(const Json& json, bool of_field);
    [[nodiscard]] bool holds_for(const Meta& node) const;
    bool operator==(const Requirement&) const = default;
  };
  using Term = std::vector<Requirement>;

  TextMap labels_;
  /// Any one will do. Nothing if there is no required affinity.
  std::optional<std::vector<Term>> terms_;
};

}  // namespace polydra::controller
