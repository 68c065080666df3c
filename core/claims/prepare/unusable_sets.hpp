// Why the scheduler allocated devices that do not work together, which a backend cannot know.
#pragma once

#include "core/claims/store/record.hpp"
#include "core/devices/inventory/snapshot.hpp"

namespace polydra::core {

/// Negative for hardware ids that cannot be used together.
using SetScore = std::function<std::int64_t(const std::vector<std::string>&)>;

/// The refusal of a claim, with the cause and the fix if Kubernetes' way of allocating is at fault.
std::string explain_refusal(const std::string& refusal, const Record& record,
                            const Snapshot& snapshot, const SetScore& score);

}  // namespace polydra::core
