// Formats what `polydra backend try` has seen.
#pragma once

#include "core/cli/trial/recording_backend.hpp"

namespace polydra::core {

struct TrialReport {
  std::string backend;
  std::string driver;
  Mode mode = Mode::dra;
  std::vector<RecordedCall> calls{};
  /// These two are empty unless the claim was prepared.
  std::string spec{};
  std::vector<std::string> cdi_ids{};
  /// Empty if the trial has succeeded.
  std::vector<std::string> errors{};
};

std::string call_text(const RecordedCall& call);
std::string spec_text(const TrialReport& report);
/// Scripts depend on its fields, so never rename or remove one.
std::string trial_json(const TrialReport& report);

}  // namespace polydra::core
