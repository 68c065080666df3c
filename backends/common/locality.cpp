#include "common/locality.hpp"

#include <bit>

#include "common/pci.hpp"
#include "common/sysfs.hpp"
#include "common/text.hpp"

namespace polydra::common {
namespace {

namespace fs = std::filesystem;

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

Locality read_locality(const fs::path& host_root, const fs::path& pci_dir) {
  Locality locality;
  std::error_code vanished;
  for (const auto& part : fs::canonical(pci_dir, vanished).parent_path()) {
    if (!is_pci_address(part.native())) continue;
    locality.root_port = part;
    break;
  }
  // Not the NUMA node: a socket may have several.
  if (const auto cpu = first_cpu(read_attribute(pci_dir / "local_cpus").value_or(""))) {
    const auto directory = host_root / "sys/devices/system/cpu" / ("cpu" + std::to_string(*cpu));
    const auto socket = read_number(directory / "topology/physical_package_id");
    if (socket >= 0) locality.socket = socket;
  }
  return locality;
}

}  // namespace polydra::common
