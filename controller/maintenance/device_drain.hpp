// Evicts the pods that hold a cordoned device, for `kubectl polydra drain` and the repair job.
#pragma once

#include "controller/maintenance/pod_eviction.hpp"
#include "controller/objects/dra.hpp"

namespace polydra::controller::maintenance {

struct DrainTarget {
  std::string node;
  std::string driver;
  /// The devices that the cordon covers.
  std::vector<std::string> devices;

  /// Whether it is one of the devices, or a replica of one.
  [[nodiscard]] bool includes(const AllocatedDevice& allocated) const;
};

/// A claim that has a device of the target, other than for admin access.
struct HoldingClaim {
  ObjectName name;
  /// The names of the pods that it is reserved for, by UID.
  TextMap pods{};
  bool reserved_for_group = false;
  /// It was made for one pod, and ends with that pod.
  bool belongs_to_pod = false;
  bool tolerates_cordon = false;

  [[nodiscard]] bool is_used_by(const NodePod& pod) const;
};

std::optional<HoldingClaim> parse_holding_claim(const Json& object, const DrainTarget& target);

/// Lists every claim of the cluster, since the API server cannot select them by node.
std::vector<HoldingClaim> list_holding_claims(Api& api, const DrainTarget& target);

/// Says why evicting the pod would not free the device; empty if it would. `is_newcomer` means that
/// the pod has got the device during the drain, so that its replacement might as well.
std::string why_eviction_is_futile(const NodePod& pod, const std::vector<HoldingClaim>& claims,
                                   bool is_newcomer);

inline constexpr const char* terminating = "is terminating";

/// A pod or a claim that a drain is waiting for.
struct Holder {
  /// Such as "pod team/web-0".
  std::string name;
  /// Completes a sentence that starts with the name.
  std::string state;
  /// Waiting will not help.
  bool is_stuck = false;

  [[nodiscard]] std::string text() const { return name + " " + state; }
};

class DeviceDrain {
 public:
  struct Options {
    std::optional<std::int64_t> grace_seconds{};
    std::function<void(const NodePod&)> on_evicted = [](const NodePod&) {};
  };

  DeviceDrain(Api& api, DrainTarget target, Options options)
      : api_(api), target_(std::move(target)), options_(std::move(options)) {}

  [[nodiscard]] const DrainTarget& target() const { return target_; }

  /// A claim that may hold a device. Each round reads it from the server, until it does not.
  void add_claim(const ObjectName& claim) { claims_.emplace(claim.key(), claim); }
  /// A pod to which a device plugin has given a device.
  void add_pod(const std::string& uid) { pods_.insert(uid); }

  /// Evicts what it can, and returns what is left. It does not wait.
  std::vector<Holder> run_round();

 private:
  std::vector<HoldingClaim> read_claims();
  Holder evict(const NodePod& pod, const std::vector<HoldingClaim>& claims);

  Api& api_;
  const DrainTarget target_;
  const Options options_;
  std::map<std::string, ObjectName> claims_;
  /// These count as holders until they are gone, even if their claims are free before.
  std::set<std::string> pods_;
  /// The UIDs of the pods that held a device, or were about to, in the first round.
  std::optional<std::set<std::string>> first_pods_;
};

}  // namespace polydra::controller::maintenance
