// The ABI's sinks. Each collects what a backend gives it into a model value, and survives misuse.
#pragma once

#include <polydra/backend.h>

#include "core/model/claim_devices.hpp"
#include "core/model/description.hpp"
#include "core/model/edits.hpp"

namespace polydra::core {

dra_description_sink sink_into(Description& description);
dra_health_sink sink_into(HealthReports& reports);
dra_adoption_sink sink_into(std::vector<ClaimDevices>& holdings);
dra_reading_sink sink_into(std::vector<Reading>& readings);
dra_label_sink sink_into(TextMap& labels);

struct DeviceCollector {
  Scan scan{};
  /// Takes whatever is added when no device has been started, or one too many.
  Device discarded{};
  std::size_t started = 0;
};
dra_device_sink sink_into(DeviceCollector& collector);

struct EditCollector {
  /// Has an entry for each of the claim's devices and requests before the backend is called.
  ClaimEdits edits{};
  Edits* current = nullptr;
  Edits discarded{};
  std::string misuse{};
};
dra_edit_sink sink_into(EditCollector& collector);

}  // namespace polydra::core
