#include "core/claims/store/usage_index.hpp"

#include <algorithm>

#include "core/base/text.hpp"

namespace polydra::core {

std::vector<std::pair<std::string, UsageIndex::Use>> UsageIndex::uses_in(const Record& record) {
  std::vector<std::pair<std::string, Use>> uses;
  for (const auto& device : record.devices) {
    if (device.admin) continue;
    Use use{device.name, record.claim.uid, !device.share_id.empty()};
    // By both, since a recovered record may know only the name.
    uses.emplace_back("name:" + device.name, use);
    if (!device.hardware_id.empty()) uses.emplace_back("id:" + device.hardware_id, use);
    for (const auto& [counter, amount] : device.consumes) {
      use.amount = amount;
      uses.emplace_back("counter:" + counter, use);
    }
  }
  return uses;
}

const std::set<UsageIndex::Use>& UsageIndex::uses_of(const std::string& key) const {
  static const std::set<Use> none;
  const auto found = uses_.find(key);
  return found == uses_.end() ? none : found->second;
}

void UsageIndex::add(const Record& record) {
  for (const auto& [key, use] : uses_in(record)) uses_[key].insert(use);
}

void UsageIndex::remove(const Record& record) {
  for (const auto& [key, use] : uses_in(record)) {
    uses_[key].erase(use);
    if (uses_[key].empty()) uses_.erase(key);
  }
}

bool UsageIndex::stands_alone(const Record& record) const {
  const auto is_own = [&](const std::string& key) {
    const auto& uses = uses_of(key);
    return std::ranges::all_of(uses, [&](const Use& use) { return use.uid == record.claim.uid; });
  };
  return std::ranges::all_of(record.devices, [&](const HeldDevice& device) {
    return device.consumes.empty() && is_own("name:" + device.name) &&
           is_own("id:" + device.hardware_id);
  });
}

std::set<std::string> UsageIndex::holders_near(const HeldDevice& device) const {
  std::set<std::string> uids;
  for (const auto& use : uses_of("name:" + device.name)) uids.insert(use.uid);
  for (const auto& set : by_set(device.consumes)) {
    const auto prefix = "counter:" + set.first + "/";
    for (auto entry = uses_.lower_bound(prefix);
         entry != uses_.end() && entry->first.starts_with(prefix); ++entry) {
      for (const auto& use : entry->second) uids.insert(use.uid);
    }
  }
  return uids;
}

std::optional<Conflict> UsageIndex::conflict(const Record& record,
                                             const CounterUses& counters) const {
  std::map<std::string, Amounts> consumed;
  for (const auto& [key, wanted] : uses_in(record)) {
    if (const auto name = between(key, "counter:", "")) {
      const auto counter = counters.contains(*name) ? counters.at(*name) : CounterUse();
      if (auto found = overdraft(key, wanted, counter, consumed[key])) return found;
      continue;
    }
    for (const auto& held : uses_of(key)) {
      if (!held.shared || !wanted.shared) return Conflict{wanted.device, held.device, held.uid};
    }
  }
  return std::nullopt;
}

// `consumed` is by device, since a shared device consumes once however many hold it.
std::optional<Conflict> UsageIndex::overdraft(const std::string& key, const Use& wanted,
                                              const CounterUse& counter, Amounts& consumed) const {
  Conflict blamed{wanted.device, wanted.device, wanted.uid};
  const auto count = [&](const Use& held, std::int64_t amount) {
    consumed[held.device] = amount;
    if (held.device != wanted.device) blamed = {wanted.device, held.device, held.uid};
  };
  for (const auto& held : uses_of(key)) count(held, held.amount);
  for (const auto& [device, amount] : counter.consumers) {
    for (const auto& held : uses_of("name:" + device)) count(held, amount);
  }
  consumed[wanted.device] = wanted.amount;
  auto left = counter.total;
  for (const auto& entry : consumed) {
    if (entry.second > left) return blamed;
    left -= entry.second;
  }
  return std::nullopt;
}

}  // namespace polydra::core
