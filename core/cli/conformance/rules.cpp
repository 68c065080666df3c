#include "core/cli/conformance/rules.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/base/error.hpp"
#include "core/base/names.hpp"
#include "core/base/text.hpp"
#include "core/claims/cdi/spec.hpp"
#include "core/devices/inventory/validation.hpp"
#include "core/devices/publish/slice_layout.hpp"
#include "core/model/counters.hpp"
#include "core/status/metrics.hpp"

namespace polydra::core {
namespace {

using Words = std::initializer_list<std::string_view>;

bool is_among(std::string_view word, Words words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

bool is_snake_case(std::string_view name) {
  return is_c_identifier(name) && name == lower_case(name) && !name.starts_with('_');
}

bool is_label_word(std::string_view word) {
  return word.size() <= max_label_length && is_cdi_id(fmt::format("a/{}=a", word));
}

/// "example.com/name", outside the domains that Kubernetes keeps for itself.
bool is_vendor_key(std::string_view key) {
  const auto slash = key.find('/');
  if (slash == std::string_view::npos) return false;
  const auto domain = fmt::format(".{}", key.substr(0, slash));
  return is_dns_subdomain(key.substr(0, slash)) && is_label_word(key.substr(slash + 1)) &&
         !domain.ends_with(".kubernetes.io") && !domain.ends_with(".k8s.io");
}

// Stricter than an id's syntax: older runtimes take no digit first, and no dot in the class.
bool is_cdi_kind(const std::string& kind) {
  const auto name = kind.substr(kind.find('/') + 1);
  return is_cdi_id(kind + "=a") && kind.find('=') == std::string::npos && !is_digit(kind[0]) &&
         !is_digit(name[0]) && name.find('.') == std::string::npos;
}

std::map<std::string, const Device*> by_id(const Scan& scan) {
  std::map<std::string, const Device*> devices;
  for (const auto& device : scan.devices) devices.emplace(device.hardware_id, &device);
  return devices;
}

void judge_overlap(const Device& device, const Scan& scan, Faults& faults) {
  const auto id = quote(device.hardware_id);
  const auto& totals = scan.counters;
  // An unhealthy one is published with its taint, which is all that a placeholder needs.
  const auto health = scan.health.find(device.hardware_id);
  const bool healthy = health == scan.health.end() || health->second.health == Health::healthy;
  if (device.secondary && device.consumes.empty() && healthy) {
    faults.error("device {} is secondary but consumes no counter, so it is never offered", id);
  }
  for (const auto& [key, amount] : device.consumes) {
    const auto parts = split(key, '/');
    if (parts.size() != 2 || !is_dns_label(parts[0]) || !is_dns_label(parts[1])) {
      faults.error("the set and the name of the counter {} are not two DNS labels", quote(key));
    }
    if (amount < 1 || amount > counter_total(totals, key)) {
      faults.error("device {} consumes {} of the counter {}, whose total is {}", id, amount,
                   quote(key), counter_total(totals, key));
    }
  }
}

void judge_layout(const Scan& mended, Faults& faults) {
  std::vector<Offer> offers;
  offers.reserve(mended.devices.size());
  for (const auto& device : mended.devices) {
    offers.push_back({{.name = device.name, .consumes = device.consumes}, device.secondary});
  }
  for (const auto& [layout, releases] : {std::pair(CounterLayout::with_devices, "up to 1.34"),
                                         std::pair(CounterLayout::own_slices, "from 1.35")}) {
    std::vector<std::string> shortfalls;
    lay_out(offers, mended.counters, layout, shortfalls);
    for (const auto& text : shortfalls) faults.warn("on Kubernetes {}, {}", releases, text);
  }
}

std::string difference_between(const Device& first, const Device& later) {
  if (first.name != later.name) {
    return fmt::format("its name, from {} to {}", quote(first.name), quote(later.name));
  }
  for (const auto& [name, value] : first.attributes) {
    const auto found = later.attributes.find(name);
    if (found == later.attributes.end() || found->second != value) {
      return "its attribute " + quote(name);
    }
  }
  return first.attributes != later.attributes   ? "its set of attributes"
         : first.capacities != later.capacities ? "its capacities"
         : first.consumes != later.consumes     ? "the counters that it consumes"
         : first.groups != later.groups         ? "its groups"
                                                : "its dra_device";
}

void judge_unit(const Reading& reading, Faults& faults) {
  const auto& unit = reading.unit;
  if (is_among(unit, {"", "amperes", "bytes", "bytes_per_second", "celsius", "hertz", "joules",
                      "ratio", "rpm", "seconds", "volts", "watts"})) {
    return;
  }
  const Words scales{"nano", "micro", "milli", "kilo", "mega", "giga", "kibi", "mebi", "gibi"};
  const bool scaled =
      std::any_of(scales.begin(), scales.end(),
                  [&](auto scale) { return unit.starts_with(scale); }) ||
      is_among(unit, {"percent", "fahrenheit", "kelvin", "bits", "minutes", "hours"});
  // An abbreviation, such as mhz or mb.
  if (scaled || unit.size() <= 3 || !is_snake_case(unit)) {
    faults.error("the unit {} of {} is not a base unit, written out", quote(unit),
                 quote(reading.name));
  } else {
    faults.warn("the unit {} of {} is not one that other backends use", quote(unit),
                quote(reading.name));
  }
}

void judge_reading_name(const Reading& reading, Faults& faults) {
  if (!is_snake_case(reading.name)) {
    faults.error("the name {} is not lower_snake_case", quote(reading.name));
  } else if (!metric_name(reading) && (reading.unit.empty() || is_snake_case(reading.unit))) {
    faults.error("the name {} is kept for the agent's own metrics", quote(reading.name));
  }
}

auto series_of(const Reading& reading) {
  return std::array{reading.hardware_id, reading.name, reading.unit, reading.part};
}

}  // namespace

void Faults::add_once(std::vector<std::string>& texts, std::string text) {
  if (std::count(texts.begin(), texts.end(), text) == 0) texts.push_back(std::move(text));
}

void judge_description(const Description& description, Faults& faults) {
  if (description.cdi_kind.empty()) {
    faults.warn("it has no cdi_kind, so standalone mode uses {}/device", description.driver_name);
  } else if (!is_cdi_kind(description.cdi_kind)) {
    faults.error("its cdi_kind {} is not like example.com/npu", quote(description.cdi_kind));
  }
  if (description.resource_name.empty()) {
    faults.warn("it has no resource_name, so device-plugin mode uses {}",
                usual_resource(description, description.driver_name));
  } else if (!is_vendor_key(description.resource_name)) {
    faults.error("its resource_name {} is not like example.com/npu, in a domain of your own",
                 quote(description.resource_name));
  }
  if (description.version.empty()) faults.warn("it has no version for logs and metrics to show");
  for (const auto& setting : description.settings) {
    if (!is_snake_case(setting.name)) {
      faults.error("its setting {} is not lower_snake_case", quote(setting.name));
    }
  }
  for (const auto* options : {&description.settings, &description.parameters}) {
    for (const auto& option : *options) {
      if (option.help.empty()) faults.warn("its option {} has no help", quote(option.name));
    }
  }
}

void judge_devices(const Scan& scan, const fs::path& host_root, Faults& faults) {
  const auto mended = validated({scan.devices, scan.counters}, host_root);
  faults.errors.insert(faults.errors.end(), mended.problems.begin(), mended.problems.end());
  // The host process cuts the list, and says so last.
  if (scan.devices.size() == max_devices_per_backend && !scan.problems.empty()) {
    faults.error("{}", scan.problems.back());
  } else {
    for (const auto& problem : scan.problems) faults.warn("it reports: {}", problem);
  }
  std::map<std::string, bool> groups;
  for (const auto& device : scan.devices) {
    judge_overlap(device, scan, faults);
    if (!device.resource_name.empty() && !is_vendor_key(device.resource_name)) {
      faults.error("the resource_name {} is not like example.com/npu", quote(device.resource_name));
    }
    for (const auto& [name, all_or_nothing] : device.groups) {
      if (groups.emplace(name, all_or_nothing).first->second != all_or_nothing) {
        faults.error("only some members of the group {} call it all or nothing", quote(name));
      }
      if (!is_cdi_id("a/a=" + name)) faults.warn("the group {} is no CDI name", quote(name));
    }
  }
  judge_layout(mended, faults);
}

void judge_health(const Scan& scan, Faults& faults) {
  const auto devices = by_id(scan);
  for (const auto& [id, report] : scan.health) {
    if (!devices.contains(id)) {
      faults.error("it reports on {}, which enumerate did not list", quote(id));
    } else if (report.health != Health::healthy && report.reason.empty()) {
      faults.error("device {} is {} without a reason", quote(id), to_string(report.health));
    }
  }
}

void judge_sameness(const Scan& first, const Scan& later, Faults& faults) {
  auto again = by_id(later);
  for (const auto& [id, device] : by_id(first)) {
    const auto found = again.extract(id);
    if (!found) {
      faults.error("device {} is no longer listed", quote(id));
    } else if (*found.mapped() != *device) {
      faults.error("device {} has changed {}", quote(id),
                   difference_between(*device, *found.mapped()));
    }
  }
  for (const auto& entry : again) faults.error("device {} is new", quote(entry.first));
  if (first.counters != later.counters) faults.error("the totals of its counters have changed");
}

std::vector<Edits> parts_of(const ClaimEdits& edits) {
  auto parts = edits.devices;
  for (const auto& request : edits.requests) parts.push_back(request.second);
  return parts;
}

void judge_edits(const ClaimEdits& edits, Faults& faults) {
  bool gives_anything = false;
  for (const auto& part : parts_of(edits)) {
    gives_anything = gives_anything || !part.nodes.empty() || !part.mounts.empty() ||
                     !part.env.empty() || !part.hooks.empty();
    try {
      render_spec("example.com/check", {{"check", part}});
    } catch (const Error& error) {
      faults.error("{}", error.what());
    }
  }
  if (!gives_anything) faults.warn("a container would get no node, mount, variable or hook");
}

void judge_adoption(const std::vector<ClaimDevices>& holdings, Faults& faults) {
  for (const auto& holding : holdings) {
    const auto holder = quote(holding.holder);
    if (!is_holder_id(holding.holder)) faults.error("{} is not a holder's id", holder);
    if (holding.devices.empty()) faults.error("the holder {} has no device", holder);
    for (const auto& device : holding.devices) {
      if (!is_dns_label(device.name)) faults.error("{} is no device's name", quote(device.name));
      if (device.adopted_ids.empty()) faults.error("{} has no CDI id", quote(device.name));
      for (const auto& [id, file, shared] : device.adopted_ids) {
        if (!is_cdi_id(id)) faults.error("{} is not like vendor/class=name", quote(id));
        if (file.find('/') != std::string::npos ||
            !(file.ends_with(".json") || file.ends_with(".yaml"))) {
          faults.error("{} is not the bare name of a .json or .yaml file", quote(file));
        }
      }
    }
  }
}

void judge_readings(const std::vector<Reading>& readings, const Scan& scan, Faults& faults) {
  const auto devices = by_id(scan);
  std::set<std::array<std::string, 4>> seen;
  for (const auto& reading : readings) {
    const auto name = quote(reading.name);
    judge_reading_name(reading, faults);
    judge_unit(reading, faults);
    if (!devices.contains(reading.hardware_id)) {
      faults.error("it measures {}, which enumerate did not list", quote(reading.hardware_id));
    }
    if (!seen.insert(series_of(reading)).second) {
      faults.error("{} is given twice for one device and part", name);
    }
    if (!is_utf8(reading.part)) faults.error("a part of {} is not UTF-8", name);
    if (!std::isfinite(reading.value)) faults.error("{} is not a finite number", name);
    if (reading.counter && reading.value < 0) faults.error("the counter {} is negative", name);
    if (reading.unit == "ratio" && reading.value > 1) {
      faults.warn("the ratio {} is above 1; is it a percentage?", name);
    }
  }
}

void judge_counters(const std::vector<Reading>& first, const std::vector<Reading>& later,
                    Faults& faults) {
  std::map<std::array<std::string, 4>, double> earlier;
  for (const auto& reading : first) earlier.emplace(series_of(reading), reading.value);
  for (const auto& reading : later) {
    if (reading.counter && reading.value < earlier[series_of(reading)]) {
      faults.error("the counter {} fell between two calls", quote(reading.name));
    }
  }
}

void judge_labels(const TextMap& labels, Faults& faults) {
  for (const auto& [key, value] : labels) {
    const auto domain = "." + key.substr(0, key.find('/'));
    // The one part of Kubernetes' domains that Node Feature Discovery lets through.
    const bool feature = domain.ends_with(".feature.node.kubernetes.io") &&
                         is_label_word(key.substr(std::min(key.size(), domain.size())));
    if (!feature && !is_vendor_key(key)) {
      faults.error("the key {} is not like example.com/npu.count", quote(key));
    }
    if (!value.empty() && !is_label_word(value)) {
      faults.error("the value {} of {} is not a label's value", quote(value), quote(key));
    }
  }
}

}  // namespace polydra::core
