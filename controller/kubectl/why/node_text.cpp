#include "controller/kubectl/why/node_text.hpp"

namespace polydra::controller::kubectl::why {
namespace {

using Names = std::vector<std::string>;

std::string health_text(const core::DeviceState& state) {
  return fmt::format("{} {}{}{}", state.name,
                     state.health == "unknown" ? "has an unknown health" : "is " + state.health,
                     state.since == 0 ? "" : " since " + core::format_timestamp(state.since),
                     state.reason.empty() ? "" : " (" + state.reason + ")");
}

bool shares_a_counter(const Offer& a, const Offer& b) {
  return std::ranges::any_of(a.counters,
                             [&](const auto& one) { return b.counters.contains(one.first); });
}

/// Gathers the parts of a line, each once.
class Tally {
 public:
  explicit Tally(const Facts& facts) : facts_(facts) {}

  void add(const Candidate& candidate) {
    const auto& offer = *candidate.offer;
    if (candidate.outage != Outage::none) {
      add_outage(candidate);
    } else if (candidate.held) {
      add_once(held_, offer.device);
      add_holders(offer, holders_);
    } else if (candidate.overlapped) {
      ++overlapped_;
      for (const auto& other : candidate.pool->offers) {
        if (!other.is_in_use() || !shares_a_counter(offer, other)) continue;
        add_once(overlapping_, other.device);
        add_holders(other, overlap_holders_);
      }
    } else {
      free_.push_back(offer.details.name);
    }
  }

  /// The slices do not say whether these would match.
  void add_unpublished(const Pool& pool) {
    for (const auto& offer : pool.offers) {
      const auto* state = offer.described ? nullptr : entry_of(pool.states, offer.device);
      if (state == nullptr || state->secondary || state->withheld == core::Withheld::no) continue;
      add_once(outages_, state->name + (state->excluded ? " is excluded" : " is withheld"));
    }
  }

  void add_holder(const ObjectName& pod, Names& names) {
    const bool waits = facts_.unstarted_pods.contains(pod.key());
    if (waits) add_once(unstarted_, pod);
    add_once(names, pod.key() + (waits ? " (not started)" : ""));
  }

  [[nodiscard]] std::string text() const {
    const auto verb = [](std::size_t count) { return count == 1 ? "is" : "are"; };
    Names parts{free_.empty() ? "none is free"
                              : fmt::format("{} {} free", some_of(free_, 8), verb(free_.size()))};
    if (!held_.empty()) {
      parts.push_back(fmt::format("{} {} held by {}", some_of(held_, 8), verb(held_.size()),
                                  some_of(holders_, 5)));
    }
    if (overlapped_ > 0) {
      parts.push_back(fmt::format("{} {} blocked by the overlapping {}, held by {}", overlapped_,
                                  verb(overlapped_), some_of(overlapping_),
                                  some_of(overlap_holders_, 5)));
    }
    auto outages = outages_;
    for (const auto& [taint, devices] : tainted_)
      outages.push_back(fmt::format("{} {} {}", some_of(devices), verb(devices.size()), taint));
    constexpr std::size_t most_outages = 6;
    if (outages.size() > most_outages) {
      outages.resize(most_outages);
      outages.emplace_back("'kubectl polydra devices' shows the rest");
    }
    parts.insert(parts.end(), outages.begin(), outages.end());
    return join(parts, "; ");
  }

  [[nodiscard]] const std::vector<ObjectName>& unstarted() const { return unstarted_; }

 private:
  void add_holders(const Offer& offer, Names& names) {
    for (const auto& allocation : offer.allocations) {
      if (allocation.admin) continue;
      if (allocation.pods.empty()) add_once(names, "the claim " + allocation.claim.key());
      for (const auto& pod : allocation.pods)
        add_holder({allocation.claim.namespace_name, pod}, names);
    }
  }

  void add_outage(const Candidate& candidate) {
    const auto& pool = *candidate.pool;
    const auto& offer = *candidate.offer;
    const auto* state = entry_of(pool.states, offer.device);
    const auto texts = state != nullptr ? state_texts(pool, *state) : Names();
    for (const auto& text : texts) add_once(outages_, text);
    if (!offer.listed && texts.empty())
      add_once(tainted_["withheld with another chip of the same board"], offer.device);
    for (const auto& taint : offer.taints) {
      const bool is_told = outage_of(pool, taint) != Outage::tainted && !texts.empty();
      if (is_told || !repels(taint, candidate.ask->tolerations)) continue;
      add_once(tainted_["tainted " + fleet::taint_text(taint) +
                        (taint.rule.empty() ? "" : " by the DeviceTaintRule " + taint.rule)],
               offer.device);
    }
  }

  const Facts& facts_;
  Names free_;
  Names held_;
  Names holders_;
  std::size_t overlapped_ = 0;
  Names overlapping_;
  Names overlap_holders_;
  Names outages_;
  /// The devices, by what is said of them.
  std::map<std::string, Names> tainted_;
  std::vector<ObjectName> unstarted_;
};

NodeText plugin_text(const std::string& name, const std::string& resource, const Facts& facts) {
  const auto* node = facts.nodes ? entry_of(*facts.nodes, name) : nullptr;
  if (node == nullptr) return {name};
  auto capacity = node->capacity;
  auto allocatable = node->allocatable;
  Tally tally(facts);
  Names holders;
  std::int64_t used = 0;
  if (const auto* users = facts.limit_users ? entry_of(*facts.limit_users, name) : nullptr) {
    for (const auto& user : *users) {
      if (!user.limits.contains(resource)) continue;
      used += user.limits.at(resource);
      tally.add_holder(user.pod, holders);
    }
  }
  return {fmt::format("{}: the Node counts {} of {} {} as usable{}", name, allocatable[resource],
                      capacity[resource], resource,
                      used == 0 ? "" : fmt::format("; {} held by {}", used, some_of(holders, 5))),
          tally.unstarted()};
}

}  // namespace

std::vector<std::string> state_texts(const Pool& pool, const core::DeviceState& state) {
  Names texts;
  if (state.health != "healthy") {
    for (const auto& name : state.chips) {
      const auto* chip = entry_of(pool.states, name);
      if (chip != nullptr && chip->health != "healthy") texts.push_back(health_text(*chip));
    }
    if (texts.empty()) texts.push_back(health_text(state));
  }
  if (const auto& cordon = state.cordon)
    texts.push_back(cordon->device + " was " + core::cordon_text(cordon->device, *cordon));
  if (state.excluded) texts.push_back(state.name + " is excluded");
  return texts;
}

NodeText node_text(const std::string& node, const NodeFit& fit, const Facts& facts) {
  if (!fit.resource.empty()) return plugin_text(node, fit.resource, facts);
  if (fit.candidates.empty()) return {node + ": no device matches"};
  auto candidates = fit.candidates;
  std::ranges::sort(
      candidates, fleet::is_named_before,
      [](const Candidate& one) -> const std::string& { return one.offer->details.name; });
  Tally tally(facts);
  std::vector<const Pool*> pools;
  for (const auto& candidate : candidates) {
    tally.add(candidate);
    add_once(pools, candidate.pool);
  }
  for (const auto* pool : pools) tally.add_unpublished(*pool);
  return {fmt::format("{}: of {}, {}", node, counted(candidates.size(), "matching device"),
                      tally.text()),
          tally.unstarted()};
}

}  // namespace polydra::controller::kubectl::why
