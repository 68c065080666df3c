// From a driver's devices and records to its part of the report.
#pragma once

#include "core/claims/prepare/failures.hpp"
#include "core/claims/store/record.hpp"
#include "core/devices/inventory/snapshot.hpp"
#include "core/model/assignment.hpp"
#include "core/status/report/report.hpp"

namespace polydra::core {

struct DriverFacts {
  std::string backend;
  std::string driver;
  /// As a device plugin, of the devices that have none of their own.
  std::string resource_name;
  const Snapshot& snapshot;
  const std::vector<Record>& records;
  /// Of every driver; none if the kubelet could not be asked.
  const std::vector<Assignment>& assignments;
  const std::vector<Reading>& readings;
  /// For a claim that is not here, the pods of its first prepare must do.
  UsersByClaim users{};
};

/// By the name of the very device that they hold.
std::map<std::string, std::vector<Holder>> holders_of(const DriverFacts& facts);

/// Appends the driver's devices and claims.
void add_driver(NodeReport& report, const DriverFacts& facts);

/// After add_driver: what only a running agent knows. `cleanups` has, by UID, why each one fails.
void add_troubles(NodeReport& report, const DriverFacts& facts,
                  const std::vector<Failure>& failures, const TextMap& cleanups);

}  // namespace polydra::core
