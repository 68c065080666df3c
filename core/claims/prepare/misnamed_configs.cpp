#include "core/claims/prepare/misnamed_configs.hpp"

#include <algorithm>

#include "core/base/text.hpp"
#include "core/claims/prepare/parameters.hpp"

namespace polydra::core {
namespace {

// NOLINTNEXTLINE(misc-no-recursion): it is only as deep as `edits`.
bool is_within_edits(std::string_view a, std::string_view b, int edits) {
  const auto same = static_cast<std::size_t>(std::ranges::mismatch(a, b).in1 - a.begin());
  a.remove_prefix(same);
  b.remove_prefix(same);
  if (a.empty() || b.empty()) return std::ssize(a) + std::ssize(b) <= edits;
  return edits > 0 && (is_within_edits(a.substr(1), b, edits - 1) ||
                       is_within_edits(a, b.substr(1), edits - 1) ||
                       is_within_edits(a.substr(1), b.substr(1), edits - 1));
}

}  // namespace

std::vector<const OpaqueConfig*> unread_configs(const Claim& claim, const std::string& driver) {
  std::vector<const OpaqueConfig*> unread;
  for (const auto& config : claim.configs) {
    const auto covers = [&](const AllocatedDevice& device) {
      const auto is_its_request = [&](const std::string& name) {
        return name == device.request || name == main_request(device.request);
      };
      return device.driver == driver &&
             (config.requests.empty() || std::ranges::any_of(config.requests, is_its_request));
    };
    if (std::ranges::count(claim.devices, config.driver, &AllocatedDevice::driver) == 0 &&
        std::ranges::any_of(claim.devices, covers))
      unread.push_back(&config);
  }
  return unread;
}

bool is_mistaken_for(const std::string& name, const std::string& driver,
                     const SavedBackend& backend) {
  const auto given = lower_case(name);
  const auto meant = lower_case(driver);
  // A driver's name cannot have the slash of a resource, so people write a dot for it.
  auto resource = backend.description.resource_name;
  std::ranges::replace(resource, '/', '.');
  return given == lower_case(backend.name) || given == resource ||
         ("." + meant + ".").find("." + given + ".") != std::string::npos ||
         given.ends_with("." + meant) || is_within_edits(given, meant, 2);
}

}  // namespace polydra::core
