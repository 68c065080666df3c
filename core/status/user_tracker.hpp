#pragma once

#include "core/status/driver_view.hpp"

namespace polydra::core {

/// Follows which pods use each claim. The kubelet prepares a shared claim only for its first pod,
/// so later ones are in no record. The API server is asked only when there is a reason to doubt.
class UserTracker {
 public:
  explicit UserTracker(const DriverView& driver) : driver_(driver) {}

  /// Brings the driver's `users` up to date. A claim in `doubted`, by UID, is read in any case.
  /// Throws if the API server fails, after doing what can be done without it.
  void update(const Snapshot& snapshot, const std::vector<Record>& records,
              const std::set<std::string>& doubted, const std::stop_token& stop);

 private:
  /// A claim is read again when this changes.
  struct Triggers {
    /// The health of those of its devices that are not healthy.
    std::map<std::string, Health> unhealthy{};
    /// Pods that may have come or gone.
    std::set<std::string> pods{};
    bool operator==(const Triggers&) const = default;
  };
  struct Tracked {
    std::set<std::string> reserved{};
    Triggers triggers{};
    /// The requests of the pods that have been read.
    ClaimUsers requests{};
  };
  /// What the kubelet says that bears on one claim.
  struct KubeletView {
    std::set<std::string> users{};
    bool has_other_drivers = false;
    /// All pods of its namespace; null if there is no list.
    const std::set<std::string>* neighbours = nullptr;
  };

  static Triggers triggers_of(const Record& record, const Snapshot& snapshot,
                              const KubeletView& seen, const Tracked& tracked);
  static ClaimUsers users_of(const KubeletView& seen, const Tracked& tracked);
  void read_claim(const ClaimRef& ref, Tracked& tracked, const std::stop_token& stop) const;
  void read_pods(const Record& record, const KubeletView& seen, Tracked& tracked,
                 const std::stop_token& stop) const;

  const DriverView driver_;
  /// By claim UID.
  std::map<std::string, Tracked> tracked_;
};

}  // namespace polydra::core
