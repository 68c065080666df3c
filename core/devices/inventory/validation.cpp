#include "core/devices/inventory/validation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/base/error.hpp"
#include "core/base/names.hpp"
#include "core/base/semver.hpp"
#include "core/base/text.hpp"
#include "core/devices/inventory/access.hpp"
#include "core/devices/inventory/sharing.hpp"
#include "core/model/replicas.hpp"

namespace polydra::core {
namespace {

std::optional<std::string> pcie_root(const fs::path& function, const fs::path& host_root) {
  std::error_code unknown;
  const auto below = fs::canonical(function, unknown)
                         .lexically_relative(fs::canonical(host_root / "sys/devices", unknown));
  if (below.empty() || !below.begin()->native().starts_with("pci")) return std::nullopt;
  return printable(below.begin()->native(), 64);
}

std::int64_t numa_node(const fs::path& function) {
  try {
    return parse_int(trimmed(read_file(function / "numa_node", kib).value_or(""))).value_or(-1);
  } catch (const Error&) {
    return -1;  // The PCI function is being removed.
  }
}

constexpr std::size_t max_value_length = 64;
constexpr std::size_t max_values_per_device = 32;
constexpr std::size_t max_id_length = 256;

// An invalid counter is renamed and never dropped, or overlapping devices would look independent.
Amounts publishable(const Amounts& counters) {
  Amounts valid;
  for (const auto& [set, members] : by_set(counters)) {
    for (const auto& [name, amount] : members) {
      const auto label = [](const std::string& text) {
        return is_dns_label(text) ? text : with_digest(to_dns_label(text), text);
      };
      valid[label(set) + "/" + label(name)] = std::max<std::int64_t>(amount, 1);
    }
  }
  return valid;
}

class DeviceSanitizer {
 public:
  DeviceSanitizer(Device& device, std::vector<std::string>& problems)
      : device_(device), problems_(problems) {}

  void run(const fs::path& host_root, std::int64_t shares) {
    sanitize_name();
    for (auto* text : {&device_.model, &device_.driver_version, &device_.firmware_version,
                       &device_.resource_name, &device_.config_kind}) {
      *text = printable(*text, max_id_length);
    }
    sanitize_pci_address();
    keep_if(device_.attributes,
            [&](const auto& name, auto& value) { return sanitize(name, value); });
    keep_if(device_.capacities, [&](const auto& name, std::int64_t value) {
      return (is_qualified_name(name) && value >= 0) || drop("capacity", name, "is not valid");
    });
    device_.consumes = publishable(device_.consumes);
    keep_if(device_.groups, [&](const auto& name, bool) {
      return is_utf8(name) || drop("group", name, "is not UTF-8");
    });
    apply_shares(device_, shares, problems_);
    add_within_limit(pci_attributes(device_.pci_address, host_root));
    add_version("driverVersion", device_.driver_version);
    add_version("firmwareVersion", device_.firmware_version);
  }

 private:
  /// Unlike std::erase_if, this lets the test change the value.
  template <class Map, class Test>
  static void keep_if(Map& map, const Test& test) {
    for (auto entry = map.begin(); entry != map.end();) {
      entry = test(entry->first, entry->second) ? std::next(entry) : map.erase(entry);
    }
  }

  void note(std::string_view kind, std::string_view name, std::string_view what) {
    problems_.push_back(fmt::format("device {}: the {} {} {}", quote(device_.hardware_id), kind,
                                    quote(name), what));
  }

  bool drop(std::string_view kind, std::string_view name, const std::string& why) {
    note(kind, name, why + ", so it is left out");
    return false;
  }

  void sanitize_name() {
    const auto label = to_dns_label(device_.name.empty() ? device_.hardware_id : device_.name);
    if (!device_.name.empty() && label != device_.name) {
      note("name", device_.name, "is not a DNS label, so it becomes " + label);
    }
    device_.name = label;
  }

  void sanitize_pci_address() {
    device_.pci_address = lower_case(device_.pci_address);
    if (device_.pci_address.empty() || is_pci_address(device_.pci_address)) return;
    drop("PCI address", std::exchange(device_.pci_address, {}), "is not like 0000:04:00.0");
  }

  bool sanitize(const std::string& name, Attribute& value) {
    if (!is_qualified_name(name)) {
      return drop("attribute", name, "is not an identifier of up to 32 bytes");
    }
    if (!is_utf8(value.text)) return drop("attribute", name, "is not UTF-8");
    if (value.type == Attribute::Type::version) {
      const auto version = to_semver(value.text);
      if (!version) return drop("attribute", name, "is " + quote(value.text) + ", not a version");
      if (*version != value.text) {
        note("attribute", name,
             fmt::format("is {}, so it becomes {}", quote(value.text), *version));
      }
      value.text = *version;
    } else if (value.text.size() > max_value_length) {
      note("attribute", name, fmt::format("is cut to {} bytes", max_value_length));
      value.text.resize(shortened(value.text, max_value_length).size());
    }
    return true;
  }

  void add_within_limit(const std::map<std::string, Attribute>& standard) {
    auto room = max_values_per_device - standard.size();
    // A shared device must keep this capacity, and gets one more attribute when it is published.
    auto shares =
        device_.shares > 0 ? device_.capacities.extract(shares_capacity) : Amounts::node_type();
    if (shares) room -= 2;
    const auto fits = [&](const std::string& name, const auto&) {
      if (standard.contains(name)) return false;
      if (room == 0) return drop("value", name, "is beyond the 32 that a device may have");
      --room;
      return true;
    };
    keep_if(device_.capacities, fits);
    keep_if(device_.attributes, fits);
    device_.attributes.insert(standard.begin(), standard.end());
    device_.capacities.insert(std::move(shares));
    keep_if(device_.policies,
            [&](const auto& name, const auto&) { return device_.capacities.contains(name); });
  }

  // Rollouts read the version attributes, so they are added even if the backend does not set them.
  void add_version(const std::string& name, const std::string& text) {
    const auto taken =
        device_.attributes.size() + device_.capacities.size() + (device_.shares > 0 ? 1 : 0);
    if (text.empty() || taken >= max_values_per_device) return;
    const auto version = to_semver(text);
    device_.attributes.try_emplace(
        name, version ? Attribute{Attribute::Type::version, *version}
                      : Attribute{Attribute::Type::string,
                                  std::string(shortened(text, max_value_length))});
  }

  Device& device_;
  std::vector<std::string>& problems_;
};

// A notice becomes a taint, whose key must not pass for one of the agent's own.
void sanitize_notices(const std::string& id, Notices& notices, std::vector<std::string>& problems) {
  constexpr std::size_t most_notices = 8;
  const std::vector<std::string> reserved{"degraded", "unhealthy", "unknown", "excluded", "shared"};
  for (auto [name, notice] : std::exchange(notices, {})) {
    const char* fault = !is_dns_label(name) ? "its name is not a DNS label"
                        : std::ranges::count(reserved, name) > 0
                            ? "its name is one of the agent's own taints"
                        : !is_label_value(notice.value)  ? "its value is not a valid label value"
                        : notices.size() == most_notices ? "a device may have only 8"
                                                         : nullptr;
    if (fault == nullptr) {
      notices[name] = {notice.value, printable(notice.reason, 500)};
    } else {
      problems.push_back(
          fmt::format("device {}: the notice {} is left out: {}", quote(id), quote(name), fault));
    }
  }
}

}  // namespace

bool is_pci_address(std::string_view text) {
  std::string shape(text);
  std::ranges::replace_if(
      shape, [](char c) { return is_digit(c) || (c >= 'a' && c <= 'f'); }, '0');
  // Domains behind some bridges have a fifth digit.
  return shape == "0000:00:00.0" || shape == "00000:00:00.0";
}

std::map<std::string, Attribute> pci_attributes(const std::string& address,
                                                const fs::path& host_root) {
  if (address.empty()) return {};
  using Type = Attribute::Type;
  const auto function = host_root / "sys/bus/pci/devices" / address;
  std::map<std::string, Attribute> attributes{
      {"resource.kubernetes.io/pciBusID", {Type::string, address}}};
  if (const auto root = pcie_root(function, host_root)) {
    attributes["resource.kubernetes.io/pcieRoot"] = {Type::string, *root};
  }
  if (const auto node = numa_node(function); node >= 0) {
    attributes["resource.kubernetes.io/numaNode"] = {Type::integer, std::to_string(node)};
  }
  return attributes;
}

std::optional<std::int64_t> numa_node_of(const Device& device) {
  const auto found = device.attributes.find("resource.kubernetes.io/numaNode");
  return found == device.attributes.end() ? std::nullopt : parse_int(found->second.text);
}

Scan validated(Scan scan, const fs::path& host_root, std::int64_t shares) {
  auto& problems = scan.problems;
  std::set<std::string> ids;
  std::set<std::string> names;
  for (auto& device : std::exchange(scan.devices, {})) {
    const auto& id = device.hardware_id;
    if (id.empty() || printable(id, max_id_length) != id) {
      problems.push_back(fmt::format(
          "the device {} is left out: its hardware id {} is not 1 to {} bytes of printable UTF-8",
          quote(device.name), quote(id), max_id_length));
    } else if (!ids.insert(id).second) {
      problems.push_back(fmt::format("the device {} is left out: another has its hardware id {}",
                                     quote(device.name), quote(id)));
    } else {
      DeviceSanitizer(device, problems).run(host_root, shares);
      if (!names.insert(device.name).second) {
        problems.push_back(
            fmt::format("device {}: another also wants the name {}, so one gets a suffix",
                        quote(id), device.name));
      }
      scan.devices.push_back(std::move(device));
    }
  }
  scan.counters = publishable(scan.counters);
  for (auto& [id, report] : scan.health) report.reason = printable(report.reason, 500);
  for (auto& [id, notices] : scan.notices) sanitize_notices(id, notices, problems);
  if (auto useless = shares_without_effect(scan, shares)) problems.push_back(std::move(*useless));
  for (const auto& need : scan.needs) {
    if (auto lack = unmet(need, host_root)) problems.push_back(std::move(*lack));
  }
  return scan;
}

}  // namespace polydra::core
