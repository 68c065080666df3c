// A device's readings, in the units that people use.
#pragma once

#include "core/model/device.hpp"
#include "core/status/page/status_page_markup.hpp"

namespace polydra::core::page {

/// Temperature, power, utilization and memory, as far as they are known, for a <dl>.
Markup main_readings(const std::vector<Reading>& readings);

/// Every reading, a row for each name, for a <dl>.
Markup all_readings(const std::vector<Reading>& readings);

}  // namespace polydra::core::page
