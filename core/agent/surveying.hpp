#pragma once

#include "core/claims/context.hpp"
#include "core/kube/node_labels.hpp"

namespace polydra::core {

struct SurveyOutcome {
  std::optional<std::string> failure{};
  std::vector<std::string> problems{};
  bool found_devices = false;
  /// Some device was being prepared or unprepared, so its bad news has to be checked again.
  bool deferred = false;
  std::vector<std::string> degradations{};
};

/// Asks the backend for its devices and their health, and gives them to the inventory.
SurveyOutcome survey_into_inventory(const ClaimContext& context, Backend& backend,
                                    NodeLabels& labels);

}  // namespace polydra::core
