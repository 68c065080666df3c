// How a pod's TPU limits become the requests of one claim, so that each container gets a block of
// chips that are linked together.
#pragma once

#include "controller/rank_injection/pod.hpp"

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
};

/// As in Kubernetes, an init container reuses the chips of the containers that start after it.
/// Throws a Refusal if no host could run the pod.
Layout lay_out(const rank_injection::Pod& pod, const std::string& resource);

std::string request_name(std::size_t position);

/// The spec.devices of a ResourceClaim.
Json claim_devices(const Layout& layout, const std::string& device_class,
                   const std::string& driver);

}  // namespace polydra::controller::tpu_limits
