// Checks the backend's optional calls, and calls that name a device that does not exist.
#include <array>
#include <cmath>

#include "core/base/names.hpp"
#include "core/base/text.hpp"
#include "core/cli/conformance/checks.hpp"
#include "core/devices/inventory/validation.hpp"
#include "core/status/metrics.hpp"

namespace polydra::core::conformance {
namespace {

std::string check_unknown_device(Session& session, Violations& /*found*/) {
  auto& backend = session.backend();
  const auto claim = session.claim_for({{unknown_id, unknown_id}}, Mode::dra);
  const auto why = refusal_of(backend, [&] { backend.edits(claim); });
  refusal_of(backend, [&] { backend.telemetry({{unknown_id, claim.holder}}); });
  refusal_of(backend, [&] { backend.affinity({unknown_id}); });
  return why ? "edits says: " + *why : "no call crashes, though edits does not refuse the device";
}

// The check calls unprepare only in a process that sees no hardware, where it can do no harm.
std::string check_unprepare(Session& session, Violations& found) {
  session.backend_with("unprepare");
  auto& backend = session.start_without_hardware("unprepare");
  const auto claim = session.claim_for({{unknown_id, unknown_id}}, Mode::dra);
  for (int round = 0; round < 2; ++round) {
    if (const auto why = refusal_of(backend, [&] { backend.unprepare(claim); }))
      found.error("unprepare fails for a device that has vanished: {}", *why);
  }
  return "unprepare succeeds twice for a vanished device, in a read-only run without hardware";
}

void validate_adopted(const HeldDevice& device, Violations& found) {
  if (!is_dns_label(device.name)) found.error("{} is not a valid device name", quote(device.name));
  if (device.adopted_ids.empty()) found.error("{} has no CDI id", quote(device.name));
  for (const auto& [id, file, shared] : device.adopted_ids) {
    if (!is_cdi_id(id)) found.error("{} is not like vendor/class=name", quote(id));
    if (file.find('/') != std::string::npos ||
        !(file.ends_with(".json") || file.ends_with(".yaml"))) {
      found.error("{} is not the bare name of a .json or .yaml file", quote(file));
    }
  }
}

// The agent holds such a name, and the hardware that it was meant for goes to the next claim.
void require_listed(const Session& session, const std::vector<Device>& listed,
                    const ClaimDevices& claim, Violations& found) {
  // On a machine that has lost its hardware, the old driver's state is not the backend's fault.
  auto& faults = listed.empty() ? found.warnings : session.faults_since_1_1(found);
  for (const auto& device : claim.devices) {
    if (std::ranges::count(listed, device.name, &Device::name) > 0) continue;
    faults.push_back(fmt::format("the holder {} has {}, but enumerate lists no device of that name",
                                 quote(claim.holder), quote(device.name)));
  }
}

std::string check_adopt(Session& session, Violations& found) {
  const auto claims = session.backend_with("adopt").adopt();
  const auto listed = validated({session.scan.devices}, session.config.host_root).devices;
  for (const auto& claim : claims) {
    const auto holder = quote(claim.holder);
    if (!is_holder_id(claim.holder)) found.error("{} is not a valid holder id", holder);
    if (claim.devices.empty()) found.error("the holder {} has no device", holder);
    for (const auto& device : claim.devices) validate_adopted(device, found);
    require_listed(session, listed, claim, found);
  }
  const auto plugin_dir = session.config.kubernetes.plugins_dir / session.settings.driver_name;
  return fmt::format("{} left by another driver, with plugin_dir {}",
                     counted(claims.size(), "holder"), plugin_dir.native());
}

void validate_unit(const Reading& reading, Violations& found) {
  using Words = std::set<std::string_view>;
  const Words base{"",       "amperes", "bytes", "bytes_per_second", "celsius", "hertz",
                   "joules", "ratio",   "rpm",   "seconds",          "volts",   "watts"};
  const Words derived{"percent", "fahrenheit", "kelvin", "bits", "minutes", "hours"};
  const Words prefixes{"nano", "micro", "milli", "kilo", "mega", "giga", "kibi", "mebi", "gibi"};
  const auto& unit = reading.unit;
  if (base.contains(unit)) return;
  const bool scaled = std::ranges::any_of(prefixes, [&](auto at) { return unit.starts_with(at); });
  const bool abbreviated = unit.size() <= 3;
  const auto subject = fmt::format("the unit {} of {}", quote(unit), quote(reading.name));
  if (scaled || abbreviated || derived.contains(unit) || !is_snake_case(unit)) {
    found.error("{} is not a base unit, written out", subject);
  } else {
    found.warn("{} is not one that other backends use", subject);
  }
}

/// Maps a reading's device, name, unit and part to its value.
using Series = std::map<std::array<std::string, 4>, double>;

Series validate_readings(const std::vector<Reading>& readings, const Series& earlier,
                         const Scan& scan, Violations& found) {
  const auto devices = by_hardware_id(scan);
  Series series;
  for (const auto& reading : readings) {
    const auto name = quote(reading.name);
    const std::array key{reading.hardware_id, reading.name, reading.unit, reading.part};
    if (!is_snake_case(reading.name)) {
      found.error("the name {} is not lower_snake_case", name);
    } else if (!metric_name(reading) && (reading.unit.empty() || is_snake_case(reading.unit))) {
      found.error("the name {} is reserved for the agent's own metrics", name);
    }
    validate_unit(reading, found);
    if (!devices.contains(reading.hardware_id))
      found.error("telemetry measures {}, which enumerate did not list", quote(key[0]));
    if (!series.emplace(key, reading.value).second)
      found.error("{} is given twice for one device and part", name);
    if (!is_utf8(reading.part)) found.error("a part of {} is not UTF-8", name);
    if (!std::isfinite(reading.value)) found.error("{} is not a finite number", name);
    if (reading.counter && reading.value < 0) found.error("the counter {} is negative", name);
    if (reading.counter && earlier.contains(key) && reading.value < earlier.at(key))
      found.error("the counter {} fell between two calls", name);
    if (reading.unit == "ratio" && reading.value > 1)
      found.warn("the ratio {} is above 1; is it a percentage?", name);
  }
  return series;
}

std::string check_telemetry(Session& session, Violations& found) {
  auto& backend = session.backend_with("telemetry");
  std::vector<Usage> usages;
  usages.reserve(session.healthy.size());
  for (const auto& device : session.healthy) usages.push_back({device.hardware_id, "check"});
  const auto idle = backend.telemetry({});
  const auto in_use = backend.telemetry(usages);
  if (idle.empty() && in_use.empty()) throw Skipped("the backend gave no readings");
  const auto first = validate_readings(idle, {}, session.scan, found);
  validate_readings(in_use, first, session.scan, found);
  return counted(in_use.size(), "reading");
}

std::string check_labels(Session& session, Violations& found) {
  const auto labels = session.backend_with("labels").labels();
  if (labels.empty()) throw Skipped("the backend gave no labels");
  for (const auto& [key, value] : labels) {
    const auto domain = "." + key.substr(0, key.find('/'));
    // This is the only domain under kubernetes.io that Node Feature Discovery accepts.
    const bool feature = domain.ends_with(".feature.node.kubernetes.io") &&
                         is_label_word(key.substr(std::min(key.size(), domain.size())));
    if (!feature && !is_vendor_key(key))
      found.error("the key {} is not like example.com/npu.count", quote(key));
    if (!value.empty() && !is_label_word(value))
      found.error("the value {} of {} is not a valid label value", quote(value), quote(key));
  }
  return counted(labels.size(), "label");
}

std::string check_affinity(Session& session, Violations& found) {
  constexpr std::size_t max_pairs = 16;
  auto& backend = session.backend_with("affinity");
  session.require_devices();
  const auto ids = session.primary_ids();
  if (ids.empty()) throw Skipped("no primary device is healthy");
  std::set<std::vector<std::string>> sets{{ids[0]}, ids};
  for (std::size_t i = 1; i < std::min(ids.size(), max_pairs); ++i) sets.insert({ids[0], ids[i]});
  for (const auto& set : sets) {
    const auto score = backend.affinity(set);
    if (const auto again = backend.affinity({set.rbegin(), set.rend()}); again != score)
      found.error("the set {} scores {}, but {} in reverse order", quote(join(set)), score, again);
  }
  return "stable scores for " + counted(sets.size(), "set");
}

}  // namespace

std::vector<Check> call_checks() {
  return {
      {"unknown-device", check_unknown_device,
       "A claim can outlive its device, so any call may get a hardware_id that enumerate no "
       "longer lists.",
       "Check each look-up, and fail with a reason."},
      {"unprepare", check_unprepare,
       "unprepare also follows a prepare that never ran, and its devices may have vanished. It is "
       "repeated until it succeeds, and until then no other claim gets them.",
       "Return DRA_OK when there is nothing to undo."},
      {"adopt", check_adopt,
       "adopt reports each holder with its devices, and each device with its CDI ids and the "
       "names of their spec files. The agent ignores a holder that lacks any of these. A name "
       "that enumerate does not give holds no hardware, which then goes to a second claim.",
       "Correct the value that is named, and name devices as the old driver did. Where it left "
       "nothing, return DRA_OK."},
      {"telemetry", check_telemetry,
       "A reading is of a listed device, has a lower_snake_case name and a base unit, and is "
       "given once for each part. It becomes the metric polydra_device_NAME_UNIT.",
       "Convert to celsius, watts, bytes, hertz, seconds, volts, amperes, joules or ratio. Name "
       "the sensor in part, and leave out a value that cannot be read."},
      {"labels", check_labels,
       "A label's key has a domain of your own. Its name and its value have up to 63 letters, "
       "digits, -, _ and ., with a letter or digit at each end.",
       "Add your domain, and replace other characters, such as spaces and +."},
      {"affinity", check_affinity,
       "affinity scores a set of listed devices, and has no side effects. A set has no order.",
       "Compute the score from the set alone. For devices that cannot work together, give a "
       "negative score and return DRA_OK."},
  };
}

}  // namespace polydra::core::conformance
