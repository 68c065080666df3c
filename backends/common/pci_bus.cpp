#include "common/pci_bus.hpp"

#include <fmt/core.h>

#include <array>
#include <cstdarg>
#include <cstdio>
#include <memory>
#include <polydra/common/sysfs.hpp>
#include <stdexcept>

extern "C" {
#include <pci/pci.h>
}

namespace polydra::common {
namespace {

namespace fs = std::filesystem;

// libpci's own handler exits, and libpci relies on the handler not returning.
__attribute__((noreturn, format(printf, 1, 2))) void throw_error(char* format, ...) {
  std::array<char, 1200> message{};
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(message.data(), message.size(), format, arguments);
  va_end(arguments);
  throw std::runtime_error(message.data());
}

// Warnings concern optional files, and would go to stderr.
void ignore_message(char* /*format*/, ...) {}

using Access = std::unique_ptr<pci_access, decltype(&pci_cleanup)>;

Access open_bus(const fs::path& bus) {
  Access access(pci_alloc(), pci_cleanup);
  access->method = PCI_ACCESS_SYS_BUS_PCI;
  access->error = throw_error;
  access->warning = ignore_message;
  access->debug = ignore_message;
  std::string parameter = "sysfs.path";
  auto value = bus.string();
  if (pci_set_param(access.get(), parameter.data(), value.data()) != 0) {
    throw std::runtime_error("this libpci cannot read sysfs; install one that is built for Linux");
  }
  pci_init(access.get());
  return access;
}

}  // namespace

PciScan PciBus::scan() {
  Access access(nullptr, pci_cleanup);
  PciScan scan;
  // pci_scan_bus would give up on the whole bus at the first entry that it cannot read.
  for (const auto& [name, inode] : entry_inodes(directory_ / "devices")) {
    if (const auto known = foreign_.find(name); known != foreign_.end() && known->second == inode)
      continue;
    const auto address = detail::parse_address(name);
    if (!address) continue;
    if (!access) access = open_bus(directory_);
    const auto directory = directory_ / "devices" / name;
    const std::unique_ptr<pci_dev, decltype(&pci_free_dev)> found(
        pci_get_dev(access.get(), address->domain, address->bus, address->slot, address->function),
        pci_free_dev);
    try {
      pci_fill_info(found.get(), PCI_FILL_IDENT);
    } catch (const std::runtime_error& error) {
      if (read_number(directory / "vendor") == vendor_) {
        scan.problems.push_back(fmt::format(
            "PCI function {} cannot be identified: {}; see the kernel's log", name, error.what()));
      }
      continue;
    }
    if (found->vendor_id != vendor_) {
      // No vendor has either of these ids. The function has failed to answer, and may recover.
      if (found->vendor_id != 0 && found->vendor_id != 0xffff) foreign_[name] = inode;
      continue;
    }
    scan.functions.push_back(detail::with_details(
        {.address = name, .directory = directory, .vendor = vendor_, .device = found->device_id}));
  }
  return scan;
}

}  // namespace polydra::common
