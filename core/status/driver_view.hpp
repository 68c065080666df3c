#pragma once

#include "core/claims/claims.hpp"
#include "core/status/pod_resources_cache.hpp"
#include "core/status/report/assembly.hpp"

namespace polydra::core {

/// What the status jobs may read of a driver.
struct DriverView {
  const DriverContext& context;
  const Claims& claims;
  const PodResourcesCache& pod_resources;
  /// Written by ClaimStatusUpdater alone.
  Guarded<UsersByClaim>& users;

  /// Never held up by the ledger's lock or its disk.
  [[nodiscard]] std::vector<Record> prepared_records() const {
    auto records = claims.cached_records();
    std::erase_if(records, [](const Record& record) { return record.phase != Phase::prepared; });
    return records;
  }

  /// By device name.
  [[nodiscard]] std::map<std::string, std::vector<Holder>> holders(
      const Snapshot& snapshot, const std::vector<Record>& records) const {
    const auto backend = context.backend.get();
    const auto resource = backend ? usual_resource(backend->description(), context.driver) : "";
    return holders_of(
        {"", context.driver, resource, snapshot, records, pod_resources.get(), {}, users.get()});
  }
};

}  // namespace polydra::core
