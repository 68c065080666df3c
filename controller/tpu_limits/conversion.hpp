// How a pod's TPU limits become one claim, in which each container gets a block of linked chips.
#pragma once

#include "controller/rank_injection/pod.hpp"
#include "controller/runtime/cache.hpp"

namespace polydra::controller::tpu_limits {

/// The chips of one or more containers, as positions in Layout::request_sizes.
struct Block {
  std::int64_t chips = 0;
  /// In the order in which a container must name them.
  std::vector<std::size_t> requests{};
  /// The last request was added to fill this block, and so no smaller block has it.
  bool owns_last_request = true;
};

struct Layout {
  std::vector<std::int64_t> request_sizes{};
  std::vector<Block> blocks{};
  /// Each container's position in `blocks`, by the container's name.
  std::map<std::string, std::size_t> containers{};
  rank_injection::Notes warnings{};
  /// The shape of the sub-slice or dynamic slice that the pod is part of; empty if it names none.
  std::string slice_topology{};
};

/// As in Kubernetes, an init container reuses the chips of the containers that start after it.
/// Throws a Refusal if no host could run the pod.
Layout lay_out(const rank_injection::Pod& pod, const std::string& resource);

std::string request_name(std::size_t position);

/// The spec.devices of a ResourceClaim.
Json claim_devices(const Layout& layout, const std::string& device_class,
                   const std::string& driver);

inline constexpr const char* tpu_resource = "google.com/tpu";
/// On a converted pod: its containers' former limits, such as "init=4,main=1".
inline constexpr const char* limits_annotation = "polydra.dev/tpu-limits";

/// A DeviceClass, as far as limits go.
struct LimitClass {
  /// Its name, UID and time of creation.
  Meta meta;
  std::string extended_resource{};

  static Watched watched() { return {resources::device_classes}; }
  static std::optional<LimitClass> parse(const Json& object);
  bool operator==(const LimitClass&) const = default;
};

/// A node that is known to serve TPU limits in one way or the other.
struct TpuNode {
  /// Its name and labels.
  Meta meta;
  /// Otherwise it is one of GKE's that is labelled for DRA.
  bool has_device_plugin = false;

  static Watched watched() { return {resources::nodes}; }
  static std::optional<TpuNode> parse(const Json& object);
  bool operator==(const TpuNode&) const = default;
};

/// The names under which the pod has TPU limits: google.com/tpu, or the DeviceClass's implicit one.
std::vector<std::string> limits_in(const Json& pod, const std::string& driver);

/// Whether an update of a converted pod has just the limits that the pod was created with.
bool restores_limits(const Json& pod, const Json& before, const std::string& resource);

/// The class from which the scheduler would make a claim for that limit; null if there is none.
std::shared_ptr<const LimitClass> class_behind(const std::string& resource,
                                               const Objects<LimitClass>& classes);

/// Whether the pod could get its chips from a device plugin, which a claim would rule out.
bool may_use_device_plugin(const Json& pod, const Objects<TpuNode>& nodes);

/// A JSON Patch that takes the limit from the pod's containers.
Json removal_patch(const Json& pod, const std::string& resource);

/// A JSON Patch that replaces the limit with requests of a claim from the template.
Json conversion_patch(const Json& pod, const std::string& resource, const Layout& layout,
                      const std::string& claim_template);

}  // namespace polydra::controller::tpu_limits
