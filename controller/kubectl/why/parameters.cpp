// Kubernetes hands opaque parameters to the driver that they name, and does not check the name.
#include "controller/kubectl/why/checks.hpp"
#include "controller/runtime/lookup.hpp"

namespace polydra::controller::kubectl::why {
namespace {

struct ConfigEntry {
  std::string driver;
  /// Empty for all.
  std::vector<std::string> requests;
  std::string origin;

  [[nodiscard]] bool is_for(const std::string& request) const {
    return requests.empty() || std::ranges::any_of(requests, [&](const std::string& name) {
             return name.substr(0, name.find('/')) == request;
           });
  }
};

void add_class_configs(const Json& request, const Facts& facts, std::vector<ConfigEntry>& entries) {
  for (const auto& one : alternatives_of(request)) {
    const auto name = text_of(one, "deviceClassName");
    const auto* named = facts.find_class(name);
    if (named == nullptr) continue;
    for (const auto& config : items_of(named->spec, "config")) {
      entries.push_back({text_of(member(config, "opaque"), "driver"),
                         {text_of(request, "name")},
                         "the DeviceClass " + name});
    }
  }
}

std::vector<ConfigEntry> configs_of(const ClaimView& view, const Facts& facts) {
  std::vector<ConfigEntry> entries;
  // An allocation has its own copy of the claim's and the classes', and drivers read only that.
  const bool is_allocated = view.allocation().is_object();
  const auto& devices = is_allocated ? member(view.allocation(), "devices") : view.devices();
  for (const auto& config : items_of(devices, "config")) {
    entries.push_back({text_of(member(config, "opaque"), "driver"), texts_of(config, "requests"),
                       text_of(config, "source") == "FromClass"
                           ? "a DeviceClass that " + view.origin() + " names"
                           : view.origin()});
  }
  if (is_allocated) return entries;
  for (const auto& request : items_of(devices, "requests"))
    add_class_configs(request, facts, entries);
  return entries;
}

std::set<std::string> known_drivers(const Facts& facts) {
  std::set<std::string> drivers;
  for (const auto& [backend, classes] : built_in_classes()) drivers.insert(classes.front().driver);
  if (facts.pools) {
    for (const auto& pool : *facts.pools) drivers.insert(pool.driver);
  }
  return drivers;
}

/// The drivers that the request has got or can get. Empty if that cannot be told.
std::vector<std::string> drivers_of_request(const ClaimView& view, const Json& request,
                                            const std::set<std::string>& candidates,
                                            const Facts& facts) {
  std::vector<std::string> drivers;
  for (const auto& result : items_of(member(view.allocation(), "devices"), "results")) {
    const auto name = text_of(result, "request");
    if (name.substr(0, name.find('/')) == text_of(request, "name"))
      add_once(drivers, text_of(result, "driver"));
  }
  const auto alternatives = alternatives_of(request);
  const bool is_settled = !drivers.empty() && alternatives.size() == 1;
  for (const auto& one : alternatives) {
    const auto possible = drivers_for(one, candidates, facts);
    if (possible.empty() && !is_settled) return {};
    for (const auto& driver : possible) add_once(drivers, driver);
  }
  return drivers;
}

Findings check_entry(const ClaimView& view, const ConfigEntry& entry, const Facts& facts) {
  auto candidates = known_drivers(facts);
  candidates.insert(entry.driver);
  std::vector<std::string> drivers;
  for (const auto& request : items_of(view.devices(), "requests")) {
    if (!entry.is_for(text_of(request, "name"))) continue;
    const auto possible = drivers_of_request(view, request, candidates, facts);
    if (possible.empty()) return {};
    for (const auto& driver : possible) add_once(drivers, driver);
  }
  if (entry.driver.empty() || drivers.empty() || std::ranges::count(drivers, entry.driver) > 0)
    return {};
  return {{"ignored-parameters",
           fmt::format("The parameters in {} are ignored: their opaque.driver is {}, but the "
                       "devices are those of {}.",
                       entry.origin, quote(entry.driver), some_of(drivers)),
           {},
           fmt::format("Set opaque.driver to {}, and create the claim and the pod again.",
                       core::nearest(entry.driver, drivers)),
           false}};
}

}  // namespace

Findings ignored_parameters(const std::vector<ClaimView>& claims, const Facts& facts) {
  Findings findings;
  for (const auto& view : claims) {
    for (const auto& entry : configs_of(view, facts)) {
      for (auto& finding : check_entry(view, entry, facts)) {
        if (std::ranges::count(findings, finding.summary, &Finding::summary) == 0)
          findings.push_back(std::move(finding));
      }
    }
  }
  return findings;
}

}  // namespace polydra::controller::kubectl::why
