// Checks that each PCI device that a backend supports has a kernel driver and is offered.
#include "core/base/text.hpp"
#include "core/cli/doctor/checks.hpp"

namespace polydra::core {
namespace {

/// Returns "vendor:device", as lspci -n shows it.
std::string id_of(const fs::path& function) {
  const auto part = [&](const char* name) {
    const auto text = lower_case(trimmed(read_file(function / name, kib).value_or("")));
    return between(text, "0x", "").value_or(text);
  };
  return part("vendor") + ":" + part("device");
}

TextMap backends_by_id(const NodeFacts& facts) {
  TextMap backends;
  for (const auto& [name, description] : facts.descriptions) {
    for (const auto& id : description.pci_ids) {
      backends.emplace(fmt::format("{:04x}:{:04x}", id.vendor, id.device), name);
    }
  }
  return backends;
}

const DeviceReport* device_at(const NodeReport& report, const std::string& address) {
  const auto found = std::ranges::find_if(report.devices, [&](const auto& one) {
    return one.present && one.device.pci_address == address;
  });
  return found == report.devices.end() ? nullptr : &*found;
}

/// Whether the backend is up and gives every chip's PCI address, so that omissions can be found.
bool lists_by_address(const NodeReport& report, const std::string& backend) {
  const bool up = std::ranges::any_of(
      report.backends, [&](const auto& one) { return one.name == backend && one.up; });
  return up && std::ranges::none_of(report.devices, [&](const auto& one) {
           return one.backend == backend && !one.device.secondary && one.device.pci_address.empty();
         });
}

}  // namespace

Findings check_pci(const NodeFacts& facts) {
  const auto backends = backends_by_id(facts);
  if (backends.empty()) return {skipped("no backend names the PCI ids that it serves")};
  const auto bus = facts.config.host_root / "sys/bus/pci/devices";
  if (!stamp_of(bus)) throw SystemError("see", bus.native());
  const auto& report = facts.node.report;
  std::vector<std::string> driverless;
  std::vector<std::string> unlisted;
  std::string example;
  std::size_t count = 0;
  for (const auto& address : list_directory(bus)) {
    const auto served = backends.find(id_of(bus / address));
    if (served == backends.end()) continue;
    ++count;
    const auto& [id, backend] = *served;
    const auto* device = device_at(report, address);
    // A healthy chip needs no kernel driver, since its backend may drive it from user space.
    if (device != nullptr && (device->excluded || device->health.health == Health::healthy))
      continue;
    std::error_code unbound;
    const std::string driver = fs::read_symlink(bus / address / "driver", unbound).filename();
    const auto chip = fmt::format("the chip at {} ({}, for backend {})", address, id, backend);
    if (driver.empty()) {
      driverless.push_back(chip + " has no kernel driver");
      example = address;
    } else if (device == nullptr && lists_by_address(report, backend)) {
      unlisted.push_back(fmt::format("{} is bound to {}, and is not offered", chip, driver));
    }
  }
  Findings findings;
  add_all(findings, Outcome::failed, driverless,
          fmt::format("Install the vendor's kernel module for the running kernel, and load it: "
                      "modprobe $(cat /sys/bus/pci/devices/{}/modalias). If it is loaded, dmesg "
                      "says why it did not bind.",
                      example));
  add_all(findings, Outcome::warning, unlisted,
          "Unless the chip is reserved, as for a virtual machine, bind it to the driver that "
          "its backend expects, and check that its node is in /dev.");
  return or_else(findings,
                 ok(count == 0 ? "no chip of any backend is on the bus"
                               : fmt::format("{} on the bus, none without a driver", count)));
}

}  // namespace polydra::core
