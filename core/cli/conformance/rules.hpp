// What is wrong with a backend's answers. Functions over values.
#pragma once

#include <fmt/core.h>

#include "core/base/files.hpp"
#include "core/model/claim_devices.hpp"
#include "core/model/description.hpp"
#include "core/model/edits.hpp"

namespace polydra::core {

struct Faults {
  /// Against the contract.
  std::vector<std::string> errors{};
  /// Allowed, but seldom meant.
  std::vector<std::string> warnings{};

  /// Each text is kept once, however many devices or calls show it.
  template <class... Args>
  void error(fmt::format_string<Args...> format, Args&&... args) {
    add_once(errors, fmt::format(format, std::forward<Args>(args)...));
  }
  template <class... Args>
  void warn(fmt::format_string<Args...> format, Args&&... args) {
    add_once(warnings, fmt::format(format, std::forward<Args>(args)...));
  }

 private:
  static void add_once(std::vector<std::string>& texts, std::string text);
};

void judge_description(const Description& description, Faults& faults);

/// These three take scans as the backend gave them.
void judge_devices(const Scan& scan, const fs::path& host_root, Faults& faults);
void judge_health(const Scan& scan, Faults& faults);
void judge_sameness(const Scan& first, const Scan& later, Faults& faults);

/// The edits of the devices, then those of the requests.
std::vector<Edits> parts_of(const ClaimEdits& edits);
void judge_edits(const ClaimEdits& edits, Faults& faults);

void judge_adoption(const std::vector<ClaimDevices>& holdings, Faults& faults);
void judge_readings(const std::vector<Reading>& readings, const Scan& scan, Faults& faults);
void judge_counters(const std::vector<Reading>& first, const std::vector<Reading>& later,
                    Faults& faults);
void judge_labels(const TextMap& labels, Faults& faults);

}  // namespace polydra::core
