// A pool's name, owner and hash. All three are as Google's TPU provisioner makes them, since its
// pools would otherwise be made anew.
#pragma once

#include "controller/objects/meta.hpp"

namespace polydra::controller::pools {

struct PoolOwner {
  std::string namespace_name{};
  /// Empty on some pools of the provisioner's early releases.
  std::string job{};
  /// If there is one, the pool lasts as long as it does, through restarts of the Job.
  std::string job_set{};

  /// Such as "JobSet team/train".
  [[nodiscard]] std::string text() const;
  bool operator==(const PoolOwner&) const = default;
};

/// `job_key` is JobSet's label. If it is empty, it is worked out as JobSet would.
std::string pool_name(const PoolOwner& owner, std::string job_key);

/// The labels that name the pool's manager and its owner.
TextMap owner_labels(const PoolOwner& owner);
bool is_managed(const TextMap& labels);
/// Nothing unless the pool is managed, and its labels name a job.
std::optional<PoolOwner> owner_in(const TextMap& labels);

/// The hash of a NodeConfig's labels, machine type, reservation and spot.
std::string pool_hash(const Json& config);

}  // namespace polydra::controller::pools
