#include "common/pci.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdarg>
#include <cstdio>
#include <limits>
#include <memory>
#include <stdexcept>

#include "common/sysfs.hpp"
#include "common/text.hpp"

extern "C" {
#include <pci/pci.h>
}

namespace polydra::common {
namespace {

namespace fs = std::filesystem;

struct Address {
  int domain, bus, slot, function;
};

std::optional<Address> parse_address(std::string_view text) {
  const auto fields = split(text, ':');
  if (fields.size() != 3) return std::nullopt;
  const auto last = split(fields[2], '.');
  if (last.size() != 2) return std::nullopt;
  const auto hex = [](std::string_view digits, int largest) {
    const auto value = parse_integer(digits, 16).value_or(-1);
    return value >= 0 && value <= largest ? static_cast<int>(value) : -1;
  };
  const Address address{hex(fields[0], std::numeric_limits<int>::max()), hex(fields[1], 0xff),
                        hex(last[0], 0xff), hex(last[1], 7)};
  if (address.domain < 0 || address.bus < 0 || address.slot < 0 || address.function < 0) {
    return std::nullopt;
  }
  return address;
}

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

std::optional<int> non_negative(std::optional<std::int64_t> number) {
  if (!number || *number < 0 || *number > std::numeric_limits<int>::max()) return std::nullopt;
  return static_cast<int>(*number);
}

PciFunction with_details(PciFunction function) {
  const auto& directory = function.directory;
  function.subsystem_device =
      static_cast<std::uint16_t>(read_number(directory / "subsystem_device").value_or(0));
  function.numa_node = non_negative(read_number(directory / "numa_node"));
  function.iommu_group = number_after("", link_name(directory / "iommu_group"));
  function.driver = link_name(directory / "driver");
  function.fatal_errors = parse_aer_total(read_attribute(directory / "aer_dev_fatal").value_or(""));
  return function;
}

/// The address of the function whose directory a path is, or links to. Empty if there is none.
std::string address_of(const fs::path& directory) {
  if (is_pci_address(directory.filename().native())) return directory.filename();
  if (auto name = link_name(directory); is_pci_address(name)) return name;
  std::error_code vanished;
  const auto name = fs::canonical(directory, vanished).filename();
  return is_pci_address(name.native()) ? name : "";
}

/// A mask is 32-bit words, the most significant first.
std::optional<std::size_t> first_cpu(std::string_view mask) {
  const auto words = split(mask, ',');
  for (std::size_t i = 0; i < words.size(); ++i) {
    const auto word = parse_integer(words[words.size() - 1 - i], 16);
    if (!word) break;
    if (*word != 0) return 32 * i + std::countr_zero(static_cast<std::uint64_t>(*word));
  }
  return std::nullopt;
}

}  // namespace

PciScan PciBus::scan() {
  Access access(nullptr, pci_cleanup);
  PciScan scan;
  // pci_scan_bus would give up on the whole bus at the first entry that it cannot read.
  for (const auto& [name, inode] : entry_inodes(directory_ / "devices")) {
    if (const auto known = foreign_.find(name); known != foreign_.end() && known->second == inode)
      continue;
    const auto address = parse_address(name);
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
    scan.functions.push_back(with_details(
        {.address = name, .directory = directory, .vendor = vendor_, .device = found->device_id}));
  }
  return scan;
}

std::optional<PciFunction> read_pci_function(const fs::path& directory,
                                             const std::vector<PciFunction>& scanned) {
  const auto address = address_of(directory);
  const auto known = std::ranges::find(scanned, address, &PciFunction::address);
  if (known != scanned.end()) return *known;
  const auto vendor = read_number(directory / "vendor");
  const auto device = read_number(directory / "device");
  if (!vendor || !device) return std::nullopt;
  return with_details({.address = address,
                       .directory = directory,
                       .vendor = static_cast<std::uint16_t>(*vendor),
                       .device = static_cast<std::uint16_t>(*device)});
}

bool is_pci_address(std::string_view text) { return parse_address(text).has_value(); }

std::optional<std::int64_t> parse_aer_total(std::string_view content) {
  for (const auto line : split(content, '\n')) {
    const auto words = split(trim(line), ' ');
    if (words.front().starts_with("TOTAL_ERR_")) return non_negative(parse_integer(words.back()));
  }
  return std::nullopt;
}

Locality read_locality(const fs::path& host_root, const fs::path& pci_dir) {
  Locality locality;
  std::error_code vanished;
  for (const auto& part : fs::canonical(pci_dir, vanished).parent_path()) {
    if (!is_pci_address(part.native())) continue;
    locality.root_port = part;
    break;
  }
  // The NUMA node does not tell the socket, since a socket may have several.
  if (const auto cpu = first_cpu(read_attribute(pci_dir / "local_cpus").value_or(""))) {
    const auto directory = host_root / "sys/devices/system/cpu" / ("cpu" + std::to_string(*cpu));
    const auto socket = read_number(directory / "topology/physical_package_id");
    if (socket >= 0) locality.socket = socket;
  }
  return locality;
}

}  // namespace polydra::common
