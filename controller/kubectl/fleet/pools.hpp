// A cluster's devices as the scheduler sees them: slices, joined with the claims that hold them.
#pragma once

#include "controller/cel/selector.hpp"
#include "controller/objects/node.hpp"
#include "core/base/quantity.hpp"
#include "core/kube/device_states.hpp"

namespace polydra::controller::kubectl::fleet {

inline constexpr const char* shared_device_attribute = "polydra.dev/device";
inline constexpr const char* replica_attribute = "polydra.dev/replica";

using Amount = core::Quantity::Nanos;
using Amounts = std::map<std::string, Amount>;

/// 0 unless the text is a quantity.
Amount parse_amount(const std::string& quantity);
/// From an object whose members are quantities.
Amounts amounts_of(const Json& object, std::string_view key);
std::string amount_text(Amount amount);

/// From the nodeSelector of a slice or of an allocation. Null selects all nodes.
NodeSelection parse_node_selector(const Json& selector);

/// How a shareable device rounds a request for one of its capacities.
struct RequestPolicy {
  std::optional<Amount> usual{};
  std::vector<Amount> values{};
  std::optional<Amount> min{};
  std::optional<Amount> max{};
  std::optional<Amount> step{};
};

struct Taint : DeviceTaint {
  /// The DeviceTaintRule that it comes from; empty if the driver published it.
  std::string rule{};
  bool operator==(const Taint&) const = default;
};

/// One result of a ResourceClaim's allocation.
struct Allocation {
  std::string driver{};
  std::string pool{};
  std::string device{};
  std::string request{};
  ObjectName claim{};
  std::vector<std::string> pods{};
  bool admin = false;
  /// It holds a share, of the amounts in `consumed`.
  bool is_share = false;
  Amounts consumed{};
};

std::vector<Allocation> allocations_in(const Json& claim);

/// What an allocation can name: a device, or one replica of it.
struct Offer {
  PublishedDevice details;
  /// Its own name, or that of the device whose replica it is.
  std::string device{};
  /// False if only the annotation or a claim tells of it, so that the scheduler cannot choose it.
  bool listed = true;
  /// Its attributes are known.
  bool described = true;
  /// By "set/counter".
  Amounts counters{};
  std::map<std::string, RequestPolicy> policies{};
  /// The slice's, and those of rules.
  std::vector<Taint> taints{};
  std::vector<Allocation> allocations{};
  /// Offers that no selector can tell apart have the same number.
  std::size_t likeness = 0;

  /// Admin access does not count.
  [[nodiscard]] bool is_in_use() const {
    return !std::ranges::all_of(allocations, &Allocation::admin);
  }
};

/// One slice, or all slices of a pool's newest generation.
struct Pool {
  std::string driver;
  std::string name;
  std::int64_t generation = 0;
  /// Empty unless all of its devices are on one node.
  std::string node{};
  /// The nodes that reach its devices, if `node` is empty.
  NodeSelection reach{};
  bool is_polydras = false;
  std::vector<Offer> offers{};
  /// The totals of its shared counters, and what the allocations consume of them.
  Amounts counters{};
  Amounts counters_used{};
  /// By device. It is empty for an older agent, and for another driver.
  std::map<std::string, core::DeviceState> states{};
};

/// Whether to read the states of a slice whose devices are all healthy and offered.
enum class States { all, exceptional };

Pool parse_slice(const Json& slice, States states = States::all);

/// Ordered by name and driver. Each device that a state or an allocation names has an Offer.
std::vector<Pool> assemble_pools(std::vector<Pool> slices, std::vector<Allocation> allocations);

/// Evaluates a selector once for all offers that are alike. They must come from one call of
/// assemble_pools, and each selector must stay where it is.
class SelectorMemo {
 public:
  const cel::Outcome& outcome(const cel::Selector& selector, const Pool& pool, const Offer& offer);

 private:
  std::map<std::pair<const cel::Selector*, std::size_t>, cel::Outcome> outcomes_;
};

}  // namespace polydra::controller::kubectl::fleet
