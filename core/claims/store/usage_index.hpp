#pragma once

#include <set>
#include <tuple>

#include "core/claims/store/record.hpp"
#include "core/model/device.hpp"

namespace polydra::core {

struct Conflict {
  std::string wanted_device;
  /// Differs from the wanted one where the two overlap.
  std::string held_device;
  std::string holder_uid;
};

/// Who holds what, indexed so that a check costs the same however many claims there are.
class UsageIndex {
 public:
  void add(const Record& record);
  void remove(const Record& record);

  /// The first reason why the record's devices cannot be had beside those already held. Held
  /// devices count with what they consumed when reserved, and with what `counters` says today.
  [[nodiscard]] std::optional<Conflict> conflict(const Record& record,
                                                 const CounterUses& counters) const;

  /// A quick test: its devices overlap nothing, and no other record names them.
  [[nodiscard]] bool stands_alone(const Record& record) const;

  /// The UIDs of the records that hold the device, or one that consumes from a counter set with it.
  [[nodiscard]] std::set<std::string> holders_near(const HeldDevice& device) const;

 private:
  struct Use {
    std::string device;
    std::string uid;
    bool shared = false;
    std::int64_t amount = 0;
    bool operator<(const Use& other) const {
      return std::tie(device, uid, shared, amount) <
             std::tie(other.device, other.uid, other.shared, other.amount);
    }
  };

  static std::vector<std::pair<std::string, Use>> uses_in(const Record& record);
  [[nodiscard]] const std::set<Use>& uses_of(const std::string& key) const;

  [[nodiscard]] std::optional<Conflict> overdraft(const std::string& key, const Use& wanted,
                                                  const CounterUse& counter,
                                                  Amounts& consumed) const;

  /// By "name:", "id:" or "counter:" and what is used.
  std::map<std::string, std::set<Use>> uses_;
};

}  // namespace polydra::core
