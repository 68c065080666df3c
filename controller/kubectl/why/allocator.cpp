#include "controller/kubectl/why/allocator.hpp"

namespace polydra::controller::kubectl::why {
namespace {

/// How many devices one node's searches may weigh. The problem is NP-hard, and a tenant writes it.
constexpr std::size_t steps_for_a_node = 100'000;

Amount amount_in(const Amounts& amounts, const std::string& name) {
  const auto* amount = entry_of(amounts, name);
  return amount != nullptr ? *amount : 0;
}

/// What the policy makes of a request. Nothing if it refuses it.
std::optional<Amount> rounded_up(Amount wanted, const fleet::RequestPolicy& policy) {
  if (!policy.values.empty()) {
    const auto value =
        std::ranges::find_if(policy.values, [&](Amount one) { return one >= wanted; });
    return value == policy.values.end() ? std::nullopt : std::optional(*value);
  }
  const auto least = policy.min.value_or(0);
  const auto step = std::max<Amount>(policy.step.value_or(1), 1);
  const auto amount = least + (std::max(wanted, least) - least + step - 1) / step * step;
  return amount > policy.max.value_or(amount) ? std::nullopt : std::optional(amount);
}

/// What a share consumes; empty for a whole device. Nothing if the device cannot give that much.
std::optional<Amounts> consumption(const Ask& ask, const Offer& offer) {
  const auto& capacities = offer.details.capacities;
  for (const auto& [name, wanted] : ask.capacity) {
    if (!capacities.contains(name) || fleet::parse_amount(capacities.at(name)) < wanted)
      return std::nullopt;
  }
  static const fleet::RequestPolicy no_policy;
  Amounts takes;
  if (!offer.details.shareable) return takes;
  for (const auto& [name, text] : capacities) {
    const auto total = fleet::parse_amount(text);
    const auto* found = entry_of(offer.policies, name);
    const auto& policy = found != nullptr ? *found : no_policy;
    const auto* wanted = entry_of(ask.capacity, name);
    const auto amount =
        wanted != nullptr ? rounded_up(*wanted, policy) : policy.usual.value_or(total);
    if (!amount || *amount > total) return std::nullopt;
    takes[name] = *amount;
  }
  return takes;
}

/// Whether the device has room for these amounts beside the shares that are held, if those count.
bool has_room(const Offer& offer, const Amounts& takes, bool counts_holders) {
  return std::ranges::all_of(takes, [&](const auto& entry) {
    auto left = fleet::parse_amount(offer.details.capacities.at(entry.first));
    for (const auto& allocation : offer.allocations) {
      if (counts_holders && !allocation.admin) left -= amount_in(allocation.consumed, entry.first);
    }
    return entry.second <= left;
  });
}

Outage outage_for(const Ask& ask, const Pool& pool, const Offer& offer) {
  auto outage = Outage::none;
  if (!offer.listed) {
    const auto* state = entry_of(pool.states, offer.device);
    outage = state != nullptr && state->cordon ? Outage::cordoned : Outage::unhealthy;
  }
  for (const auto& taint : offer.taints) {
    if (repels(taint, ask.tolerations)) outage = std::max(outage, outage_of(pool, taint));
  }
  return outage;
}

Candidate candidate_of(const Ask& ask, const Pool& pool, const Offer& offer) {
  Candidate candidate{&pool, &offer, &ask, outage_for(ask, pool, offer)};
  if (ask.admin) return candidate;
  candidate.takes = consumption(ask, offer).value_or(Amounts());
  const auto is_whole = [&](const fleet::Allocation& allocation) {
    return !allocation.admin && !(allocation.is_share && offer.details.shareable);
  };
  candidate.held =
      std::ranges::any_of(offer.allocations, is_whole) || !has_room(offer, candidate.takes, true);
  candidate.overlapped =
      !offer.is_in_use() && std::ranges::any_of(offer.counters, [&](const auto& one) {
        return amount_in(pool.counters, one.first) - amount_in(pool.counters_used, one.first) <
               one.second;
      });
  return candidate;
}

struct Option {
  const Ask* ask;
  std::vector<const Constraint*> constraints{};
  /// The free ones first, so that a search which ignores obstacles meets as few as it can.
  std::vector<Candidate> candidates{};
};

struct Need {
  const Request* request;
  std::vector<Option> options{};
};

using Needs = std::vector<const Need*>;

Need need_of(const Request& request, const std::vector<Constraint>& constraints,
             const std::vector<const Pool*>& pools, fleet::SelectorMemo& memo) {
  Need need{&request};
  for (const auto& ask : request.alternatives) {
    auto& option = need.options.emplace_back(Option{&ask});
    for (const auto& constraint : constraints) {
      if (constraint.covers(request, ask)) option.constraints.push_back(&constraint);
    }
    for (const auto* pool : pools) {
      for (const auto& offer : pool->offers) {
        if (match(ask, *pool, offer, memo).matches)
          option.candidates.push_back(candidate_of(ask, *pool, offer));
      }
    }
    std::stable_partition(option.candidates.begin(), option.candidates.end(),
                          [](const Candidate& one) { return one.is_free(); });
  }
  return need;
}

/// For each need, the fewest devices that could meet it.
std::vector<std::size_t> least_counts(const Needs& needs) {
  const auto is_listed = [](const Candidate& one) { return one.offer->listed; };
  std::vector<std::size_t> least;
  for (const auto* need : needs) {
    std::set<std::size_t> counts;
    for (const auto& [ask, constraints, candidates] : need->options) {
      const auto listed = static_cast<std::size_t>(std::ranges::count_if(candidates, is_listed));
      const auto count = ask->all ? listed : ask->count;
      if (!candidates.empty() && count <= candidates.size()) counts.insert(count);
    }
    least.push_back(counts.empty() ? 0 : *counts.begin());
  }
  return least;
}

/// Whether the claim of that need stays small enough. All of a pod's limits make one claim.
bool claim_has_room(const Need& need, const Needs& needs, const std::vector<std::size_t>& counts) {
  std::size_t size = 0;
  for (std::size_t i = 0; i < needs.size(); ++i) {
    if (needs[i]->request->claim == need.request->claim) size += counts[i];
  }
  return size <= most_devices_in_a_claim;
}

struct Ignored {
  bool outages = false;
  bool holders = false;
  bool constraints = false;
  bool counters = false;
};

/// A depth-first search for a set of devices that meets all needs.
class Search {
 public:
  Search(const Needs& needs, Ignored ignored, std::size_t& steps)
      : needs_(needs), ignored_(ignored), steps_(steps), counts_(least_counts(needs)) {}

  bool run() { return has_enough() && meet(0); }

  /// Of the set that was found.
  [[nodiscard]] const Candidate& worst_outage() const {
    return *std::ranges::max(chosen_, {}, [](const Choice& one) {
              return one.candidate->outage;
            }).candidate;
  }

 private:
  struct Choice {
    const Option* option;
    const Candidate* candidate;
  };
  using Open = std::vector<const Candidate*>;

  /// Counting settles at once what a search of several requests would take long to.
  [[nodiscard]] bool has_enough() const {
    if (needs_.size() < 2) return true;
    std::set<const Offer*> usable;
    std::size_t needed = 0;
    for (const auto* need : needs_) {
      const auto& option = need->options.front();
      const auto is_shared = [](const Candidate& one) { return one.offer->details.shareable; };
      if (need->options.size() > 1 || option.ask->all || option.ask->admin ||
          std::ranges::any_of(option.candidates, is_shared))
        continue;
      needed += option.ask->count;
      for (const auto& candidate : option.candidates) {
        if (is_usable(candidate)) usable.insert(candidate.offer);
      }
    }
    return usable.size() >= needed;
  }

  bool meet(std::size_t index) {
    if (index == needs_.size()) return true;
    const auto least = counts_[index];
    const bool is_met = std::ranges::any_of(needs_[index]->options, [&](const Option& option) {
      Open open;
      for (const auto& candidate : option.candidates) {
        if (candidate.offer->listed || ignored_.outages) open.push_back(&candidate);
      }
      const auto count = option.ask->all ? open.size() : option.ask->count;
      counts_[index] = count;
      return count > 0 && claim_has_room(*needs_[index], needs_, counts_) &&
             choose(index, option, std::move(open), count);
    });
    counts_[index] = least;
    return is_met;
  }

  bool choose(std::size_t index, const Option& option, Open open, std::size_t count) {
    if (count == 0) return meet(index + 1);
    steps_ -= std::min(steps_, open.size());
    std::erase_if(open, [&](const Candidate* one) { return !admits(option, *one); });
    for (auto next = open.begin(); steps_ > 0 && std::cmp_greater_equal(open.end() - next, count);
         ++next) {
      chosen_.push_back({&option, *next});
      if (choose(index, option, {next + 1, open.end()}, count - 1)) return true;
      chosen_.pop_back();
    }
    return false;
  }

  [[nodiscard]] bool is_usable(const Candidate& candidate) const {
    return (ignored_.outages || candidate.outage == Outage::none) &&
           (ignored_.holders || !candidate.held);
  }

  [[nodiscard]] bool admits(const Option& option, const Candidate& candidate) const {
    const auto holds = [&](const Constraint* one) { return keeps(*one, candidate); };
    return is_usable(candidate) &&
           (ignored_.constraints || std::ranges::all_of(option.constraints, holds)) &&
           (option.ask->admin || (is_left(candidate) && has_counters(candidate)));
  }

  [[nodiscard]] bool keeps(const Constraint& constraint, const Candidate& candidate) const {
    const auto* own = attribute_of(*candidate.pool, *candidate.offer, constraint.attribute);
    return own != nullptr && std::ranges::all_of(chosen_, [&](const Choice& other) {
             if (std::ranges::count(other.option->constraints, &constraint) == 0) return true;
             const auto& rival = *other.candidate;
             return (*attribute_of(*rival.pool, *rival.offer, constraint.attribute) == *own) !=
                    constraint.distinct;
           });
  }

  /// Whether the pod's other requests have left enough of the device.
  [[nodiscard]] bool is_left(const Candidate& candidate) const {
    auto takes = candidate.takes;
    for (const auto& [option, other] : chosen_) {
      if (other->offer != candidate.offer || option->ask->admin) continue;
      if (!candidate.offer->details.shareable) return false;
      for (const auto& [name, amount] : other->takes) takes[name] += amount;
    }
    return has_room(*candidate.offer, takes, !ignored_.holders);
  }

  [[nodiscard]] bool has_counters(const Candidate& candidate) const {
    const auto& pool = *candidate.pool;
    if (ignored_.counters || candidate.offer->counters.empty()) return true;
    // A device consumes its counters once, however many share it.
    const auto consumes = [&](const Offer* offer) {
      return ignored_.holders || !offer->is_in_use();
    };
    std::vector<const Offer*> consumers;
    for (const auto& [option, other] : chosen_) {
      if (other->pool == &pool && !option->ask->admin && consumes(other->offer))
        add_once(consumers, other->offer);
    }
    if (consumes(candidate.offer)) add_once(consumers, candidate.offer);
    return std::ranges::all_of(candidate.offer->counters, [&](const auto& counter) {
      const auto& name = counter.first;
      auto used = ignored_.holders ? 0 : amount_in(pool.counters_used, name);
      for (const auto* offer : consumers) used += amount_in(offer->counters, name);
      return used <= amount_in(pool.counters, name);
    });
  }

  const Needs& needs_;
  const Ignored ignored_;
  std::size_t& steps_;
  /// How many devices each need takes; the fewest, for those that the search has yet to reach.
  std::vector<std::size_t> counts_;
  std::vector<Choice> chosen_;
};

/// What the mere number of matching devices says, at best.
Fit fit_by_count(const Need& need) {
  auto best = Fit::no_match;
  for (const auto& [ask, constraints, candidates] : need.options) {
    const auto count = ask->all ? candidates.size() : ask->count;
    if (candidates.empty()) continue;
    best = std::min(best, count > candidates.size()         ? Fit::too_few
                          : count > most_devices_in_a_claim ? Fit::too_many
                                                            : Fit::fits);
  }
  return best;
}

NodeFit verdict_on(const Needs& needs, Fit fit) {
  NodeFit verdict{fit, needs.size() == 1 ? needs[0]->request : nullptr};
  std::set<const Offer*> seen;
  for (const auto* need : needs) {
    auto least = std::numeric_limits<std::size_t>::max();
    for (const auto& [ask, constraints, candidates] : need->options) {
      if (!candidates.empty()) least = std::min(least, ask->all ? 0 : ask->count);
      for (const auto& candidate : candidates) {
        if (seen.insert(candidate.offer).second) verdict.candidates.push_back(candidate);
      }
    }
    if (fit != Fit::no_match) verdict.needed += least;
  }
  verdict.free =
      static_cast<std::size_t>(std::ranges::count_if(verdict.candidates, &Candidate::is_free));
  return verdict;
}

/// Whether smaller devices could still be had where these overlap the ones in use.
bool leaves_counters_unused(const std::vector<Candidate>& candidates) {
  return std::ranges::any_of(candidates, [](const Candidate& candidate) {
    const auto& pool = *candidate.pool;
    return candidate.outage == Outage::none && !candidate.held &&
           std::ranges::any_of(candidate.offer->counters, [&](const auto& counter) {
             return amount_in(pool.counters_used, counter.first) <
                    amount_in(pool.counters, counter.first);
           });
  });
}

/// For needs that an empty and healthy node of this kind would meet, but this one does not.
NodeFit find_obstacle(const Needs& needs, std::size_t& steps) {
  const auto can = [&](Ignored ignored) { return Search(needs, ignored, steps).run(); };
  auto verdict = verdict_on(needs, Fit::exhausted);
  Search revived(needs, {.outages = true}, steps);
  Search emptied(needs, {.outages = true, .holders = true}, steps);
  // An outage is to blame if its end would be enough, or if waiting for the holders would not.
  const auto* found = revived.run()                              ? &revived
                      : !can({.holders = true}) && emptied.run() ? &emptied
                                                                 : nullptr;
  if (found != nullptr) {
    verdict.fit = Fit::out_of_service;
    verdict.blamed = found->worst_outage();
  } else if (can({.constraints = true})) {
    verdict.fit = Fit::scattered;
  } else if (leaves_counters_unused(verdict.candidates) &&
             can({.constraints = true, .counters = true})) {
    verdict.fit = Fit::overlapped;
  }
  return verdict;
}

NodeFit search_node(const Needs& needs, std::size_t& steps) {
  if (Search(needs, {}, steps).run()) return verdict_on(needs, Fit::fits);
  if (!Search(needs, {.outages = true, .holders = true}, steps).run()) {
    const Ignored all{true, true, true, true};
    return verdict_on(needs, Search(needs, all, steps).run() ? Fit::no_set : Fit::too_few);
  }
  for (const auto* need : needs) {
    const Needs alone{need};
    if (needs.size() > 1 && !Search(alone, {}, steps).run()) return find_obstacle(alone, steps);
  }
  return find_obstacle(needs, steps);
}

}  // namespace

bool repels(const DeviceTaint& taint, const std::vector<DeviceToleration>& tolerations) {
  return (taint.effect == "NoSchedule" || taint.effect == "NoExecute") &&
         std::ranges::none_of(tolerations, [&](const auto& one) { return one.tolerates(taint); });
}

Outage outage_of(const Pool& pool, const fleet::Taint& taint) {
  if (!pool.is_polydras || !taint.rule.empty()) return Outage::tainted;
  const auto word = core::between(taint.key, pool.driver + "/", "").value_or("");
  if (word == "cordoned") return Outage::cordoned;
  if (word == "excluded") return Outage::excluded;
  return word == "unhealthy" || word == "degraded" || word == "unknown" ? Outage::unhealthy
                                                                        : Outage::tainted;
}

Match match(const Ask& ask, const Pool& pool, const Offer& offer, fleet::SelectorMemo& memo) {
  Match result;
  if (!offer.described) return result;
  for (const auto& selector : ask.selectors) {
    if (selector.problem().empty()) {
      const auto& outcome = memo.outcome(selector, pool, offer);
      if (!outcome.failure.empty()) result.failure = &outcome;
      if (!outcome.matches) return result;
    }
    ++result.passed;
  }
  result.matches = consumption(ask, offer).has_value();
  return result;
}

const DeviceAttribute* attribute_of(const Pool& pool, const Offer& offer, const std::string& name) {
  const auto& attributes = offer.details.attributes;
  if (const auto* found = entry_of(attributes, name)) return found;
  const auto slash = pool.driver.size();
  const bool is_own = name.starts_with(pool.driver) && name.size() > slash && name[slash] == '/';
  return is_own ? entry_of(attributes, name.substr(slash + 1)) : nullptr;
}

NodeFit fit_on_node(const std::vector<const Request*>& requests,
                    const std::vector<Constraint>& constraints,
                    const std::vector<const Pool*>& pools, fleet::SelectorMemo& memo) {
  std::vector<Need> all;
  all.reserve(requests.size());
  Needs needs;
  for (const auto* request : requests)
    needs.push_back(&all.emplace_back(need_of(*request, constraints, pools, memo)));
  const auto worst = std::ranges::max_element(all, {}, fit_by_count);
  if (worst != all.end() && fit_by_count(*worst) != Fit::fits)
    return verdict_on({&*worst}, fit_by_count(*worst));
  const auto least = least_counts(needs);
  const auto fits_claim = [&](const Need& need) { return claim_has_room(need, needs, least); };
  if (!std::ranges::all_of(all, fits_claim)) return verdict_on(needs, Fit::too_many);
  auto steps = steps_for_a_node;
  auto verdict = search_node(needs, steps);
  if (steps == 0 && verdict.fit != Fit::fits) verdict.fit = Fit::undecided;
  return verdict;
}

}  // namespace polydra::controller::kubectl::why
