// Repeats the scheduler's search for devices on one node. Where that fails, it searches again with
// one kind of obstacle ignored after another, to tell which is in the way.
#pragma once

#include "controller/kubectl/why/demand.hpp"

namespace polydra::controller::kubectl::why {

/// A claim can have no more devices.
inline constexpr std::size_t most_devices_in_a_claim = 32;

/// Why no one may have a device. Of several, the last is the one to deal with first.
enum class Outage { none, unhealthy, tainted, excluded, cordoned };

/// Whether the taint keeps away one who has these tolerations.
bool repels(const DeviceTaint& taint, const std::vector<DeviceToleration>& tolerations);

/// What a taint that repels stands for.
Outage outage_of(const Pool& pool, const fleet::Taint& taint);

/// How far a device gets through an ask's selectors and then its capacity requests.
struct Match {
  bool matches = false;
  /// The number of selectors that it has passed.
  std::size_t passed = 0;
  /// Null unless the next selector fails to evaluate.
  const cel::Outcome* failure = nullptr;
};

/// A selector that is beyond the part of CEL that we know is taken to match.
Match match(const Ask& ask, const Pool& pool, const Offer& offer, fleet::SelectorMemo& memo);

/// By its name with a domain. Null if the device has none.
const DeviceAttribute* attribute_of(const Pool& pool, const Offer& offer, const std::string& name);

/// A device that matches an ask.
struct Candidate {
  const Pool* pool;
  const Offer* offer;
  const Ask* ask;
  Outage outage = Outage::none;
  /// Claims hold it, or too much of it.
  bool held = false;
  /// Devices that overlap it have used up a counter that it needs.
  bool overlapped = false;
  /// What a share of it would consume.
  Amounts takes{};

  [[nodiscard]] bool is_free() const { return outage == Outage::none && !held && !overlapped; }
};

/// From the best to the worst.
enum class Fit {
  fits,
  /// The search was given up.
  undecided,
  /// Enough are free, but no set of them meets the constraints.
  scattered,
  /// Enough are not held, but they overlap others that are, and those leave parts unused.
  overlapped,
  exhausted,
  out_of_service,
  /// A device plugin has left its resource on the Node, where it hides the class's.
  hidden,
  /// Even on an empty node, no set would meet the constraints without overlapping.
  no_set,
  /// A claim would have more devices than it can.
  too_many,
  too_few,
  no_match,
};

struct NodeFit {
  Fit fit = Fit::fits;
  /// The request that cannot be met. Null if each could be, but not all together.
  const Request* request = nullptr;
  /// Those of that request, or of all.
  std::vector<Candidate> candidates{};
  /// For out_of_service, the device whose return matters most.
  std::optional<Candidate> blamed{};
  /// Set in place of those three if a device plugin's count is what falls short.
  std::string resource{};
  /// How many of the devices are free, and how many are needed; the latter is 0 for all of them.
  std::size_t free = 0;
  std::size_t needed = 0;
};

NodeFit fit_on_node(const std::vector<const Request*>& requests,
                    const std::vector<Constraint>& constraints,
                    const std::vector<const Pool*>& pools, fleet::SelectorMemo& memo);

}  // namespace polydra::controller::kubectl::why
