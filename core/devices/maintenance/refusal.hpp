#pragma once

#include "core/base/error.hpp"
#include "core/kube/maintenance.hpp"

namespace polydra::core {

/// An error of a cordon, an uncordon or a reset on which the controller's next step depends.
class MaintenanceRefusal : public Error {
 public:
  template <class... Args>
  MaintenanceRefusal(MaintenanceOutcome outcome, fmt::format_string<Args...> format, Args&&... args)
      : Error(format, std::forward<Args>(args)...), outcome_(outcome) {}

  [[nodiscard]] MaintenanceOutcome outcome() const { return outcome_; }

 private:
  MaintenanceOutcome outcome_;
};

}  // namespace polydra::core
