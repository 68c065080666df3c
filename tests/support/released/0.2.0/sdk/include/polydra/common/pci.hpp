// The PCI functions of a machine, read from sysfs. Configuration space is never touched, because
// reading it wakes a sleeping device.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <optional>
#include <polydra/common/sysfs.hpp>
#include <polydra/common/text.hpp>
#include <polydra/host.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace polydra::common {

struct PciFunction {
  std::string address;  ///< "0000:04:00.0"; empty if its directory is not named so.
  std::filesystem::path directory;
  std::uint16_t vendor = 0;
  std::uint16_t device = 0;
  std::uint16_t subsystem_device = 0;
  std::optional<int> numa_node{};
  std::optional<int> iommu_group{};
  std::string driver{};                        ///< Empty if none is bound.
  std::optional<std::int64_t> fatal_errors{};  ///< Counted by AER since the function appeared.
};

namespace detail {

struct PciAddress {
  int domain, bus, slot, function;
};

inline std::optional<PciAddress> parse_address(std::string_view text) {
  const auto fields = split(text, ':');
  if (fields.size() != 3) return std::nullopt;
  const auto last = split(fields[2], '.');
  if (last.size() != 2) return std::nullopt;
  const auto hex = [](std::string_view digits, int largest) {
    const auto value = parse_integer(digits, 16).value_or(-1);
    return value >= 0 && value <= largest ? static_cast<int>(value) : -1;
  };
  const PciAddress address{hex(fields[0], std::numeric_limits<int>::max()), hex(fields[1], 0xff),
                           hex(last[0], 0xff), hex(last[1], 7)};
  if (address.domain < 0 || address.bus < 0 || address.slot < 0 || address.function < 0) {
    return std::nullopt;
  }
  return address;
}

inline std::optional<int> non_negative(std::optional<std::int64_t> number) {
  if (!number || *number < 0 || *number > std::numeric_limits<int>::max()) return std::nullopt;
  return static_cast<int>(*number);
}

}  // namespace detail

inline bool is_pci_address(std::string_view text) {
  return detail::parse_address(text).has_value();
}

/// The total in one of the kernel's aer_dev_* files.
inline std::optional<std::int64_t> parse_aer_total(std::string_view content) {
  for (const auto line : split(content, '\n')) {
    const auto words = split(trim(line), ' ');
    if (words.front().starts_with("TOTAL_ERR_"))
      return detail::non_negative(parse_integer(words.back()));
  }
  return std::nullopt;
}

namespace detail {

inline PciFunction with_details(PciFunction function) {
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
inline std::string address_of(const std::filesystem::path& directory) {
  if (is_pci_address(directory.filename().native())) return directory.filename();
  if (auto name = link_name(directory); is_pci_address(name)) return name;
  std::error_code vanished;
  const auto name = std::filesystem::canonical(directory, vanished).filename();
  return is_pci_address(name.native()) ? name : "";
}

/// A mask is 32-bit words, the most significant first.
inline std::optional<std::size_t> first_cpu(std::string_view mask) {
  const auto words = split(mask, ',');
  for (std::size_t i = 0; i < words.size(); ++i) {
    const auto word = parse_integer(words[words.size() - 1 - i], 16);
    if (!word) break;
    if (*word != 0) return 32 * i + std::countr_zero(static_cast<std::uint64_t>(*word));
  }
  return std::nullopt;
}

}  // namespace detail

inline std::filesystem::path pci_dir(const Host& host, const std::string& address) {
  return host.machine_path("/sys/bus/pci/devices") / address;
}

/// The function behind any path to its directory, such as a class device's "device" link.
/// A function that is among `scanned` is not read again.
inline std::optional<PciFunction> read_pci_function(const std::filesystem::path& directory,
                                                    const std::vector<PciFunction>& scanned = {}) {
  const auto address = detail::address_of(directory);
  const auto known = std::ranges::find(scanned, address, &PciFunction::address);
  if (known != scanned.end()) return *known;
  const auto vendor = read_number(directory / "vendor");
  const auto device = read_number(directory / "device");
  if (!vendor || !device) return std::nullopt;
  return detail::with_details({.address = address,
                               .directory = directory,
                               .vendor = static_cast<std::uint16_t>(*vendor),
                               .device = static_cast<std::uint16_t>(*device)});
}

/// One vendor's functions, in address order. This reads a file of every function on the bus. One
/// whose ids cannot be read is left out.
inline std::vector<PciFunction> find_pci_functions(const Host& host, std::uint16_t vendor) {
  std::vector<PciFunction> functions;
  const auto bus = host.machine_path("/sys/bus/pci/devices");
  for (const auto& name : entry_names(bus)) {
    if (!is_pci_address(name) || read_number(bus / name / "vendor") != vendor) continue;
    if (auto function = read_pci_function(bus / name)) functions.push_back(std::move(*function));
  }
  return functions;
}

/// Where a function is attached, which decides how fast traffic between two functions is.
struct Locality {
  /// The address of the bridge nearest the CPU. Functions with any common bridge share this one.
  std::string root_port;
  std::optional<std::int64_t> socket;
};

inline Locality read_locality(const std::filesystem::path& host_root,
                              const std::filesystem::path& pci_dir) {
  Locality locality;
  std::error_code vanished;
  for (const auto& part : std::filesystem::canonical(pci_dir, vanished).parent_path()) {
    if (!is_pci_address(part.native())) continue;
    locality.root_port = part;
    break;
  }
  // The NUMA node does not tell the socket, since a socket may have several.
  if (const auto cpu = detail::first_cpu(read_attribute(pci_dir / "local_cpus").value_or(""))) {
    const auto directory = host_root / "sys/devices/system/cpu" / ("cpu" + std::to_string(*cpu));
    const auto socket = read_number(directory / "topology/physical_package_id");
    if (socket >= 0) locality.socket = socket;
  }
  return locality;
}

/// Scores 30 below one bridge, 20 on one CPU socket, 10 across sockets, and 0 if that is unknown.
inline std::int64_t nearness(const Locality& a, const Locality& b) {
  if (!a.root_port.empty() && a.root_port == b.root_port) return 30;
  if (!a.socket || !b.socket) return 0;
  return a.socket == b.socket ? 20 : 10;
}

}  // namespace polydra::common
