#include "core/devices/inventory/pci_attributes.hpp"

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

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

}  // namespace polydra::core
