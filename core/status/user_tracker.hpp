#pragma once

#include "core/devices/cluster/cluster.hpp"
#include "core/status/driver_view.hpp"

namespace polydra::core {

/// Follows which pods use each claim. The kubelet prepares a shared claim only for its first pod,
/// so later ones are in no record. The API server is asked only when there is a reason to doubt.
class UserTracker {
 public:
  explicit UserTracker(const DriverView& driver) : driver_(driver) {}

  /// Brings the subject's users up to date. A claim in `doubted`, by UID, is read in any case.
  /// Throws if the API server fails, after doing what can be done without it.
  void update(const Snapshot& snapshot, const std::vector<Record>& records,
              const std::set<std::string>& doubted, const std::stop_token& stop);

 private:
  /// A claim is read again when this changes.
  struct Signs {
    /// Of those of its devices that are not healthy.
    std::map<std::string, Health> ailments{};
    /// Pods that may have come or gone.
    std::set<std::string> pods{};
    bool operator==(const Signs&) const = default;
  };
  struct Tracked {
    std::set<std::string> reserved{};
    Signs signs{};
    /// Of the pods that have been read.
    ClaimUsers requests{};
  };
  /// What the kubelet says that bears on one claim.
  struct Sighting {
    std::set<std::string> users{};
    bool has_other_drivers = false;
    /// All pods of its namespace; null if there is no list.
    const std::set<std::string>* neighbours = nullptr;
  };

  static Signs signs_of(const Record& record, const Snapshot& snapshot, const Sighting& seen,
                        const Tracked& tracked);
  static ClaimUsers users_of(const Sighting& seen, const Tracked& tracked);
  void read_claim(const ClaimRef& ref, Tracked& tracked, const std::stop_token& stop) const;
  void read_pods(const Record& record, const Sighting& seen, Tracked& tracked,
                 const std::stop_token& stop) const;

  const DriverView driver_;
  /// By claim UID.
  std::map<std::string, Tracked> tracked_;
};

}  // namespace polydra::core
