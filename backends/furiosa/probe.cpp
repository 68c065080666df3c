#include "furiosa/probe.hpp"

#include <fmt/core.h>

#include <polydra/common/sysfs.hpp>
#include <polydra/common/text.hpp>

#include "furiosa/machine.hpp"

namespace polydra::furiosa {
namespace {

std::string valid_uuid(const std::string& text) {
  constexpr auto none = std::string::npos;
  const bool is_valid =
      text.size() == 36 && text.find_first_not_of("0123456789ABCDEFabcdef-") == none &&
      text.find_first_not_of("0-") != none && text.find_first_not_of("Ff-") != none;
  return is_valid ? text : "";
}

/// Splits "<prefix>N<suffix>".
std::optional<std::pair<int, std::string>> split_name(std::string_view prefix,
                                                      const std::string& name) {
  const auto end = name.find_first_not_of("0123456789", prefix.size());
  const auto number = common::number_after(prefix, std::string_view(name).substr(0, end));
  if (!number || end == std::string::npos) return std::nullopt;
  return std::pair(*number, name.substr(end));
}

}  // namespace

std::filesystem::path Probe::file(const char* name, const std::string& of) const {
  return classes / fmt::format("rngd!npu{}{}", number, of) / name;
}

std::string Probe::read(const char* name, const std::string& of) const {
  return common::read_attribute(file(name, of)).value_or("");
}

std::string Probe::node(const std::string& suffix) const {
  return fmt::format("{}/npu{}{}", node_dir, number, suffix);
}

std::optional<std::string> Probe::missing_node() const {
  for (const auto& suffix : required_suffixes()) {
    if (!node_suffixes.contains(suffix)) return node(suffix);
  }
  return std::nullopt;
}

std::map<std::string, Probe> probe_cards(const Host& host) {
  std::map<int, std::set<std::string>> suffixes;
  const auto nodes = host.machine_path(node_dir);
  for (const auto& name : common::entry_names(nodes)) {
    const auto parts = split_name("npu", name);
    if (parts && common::is_node(nodes / name)) suffixes[parts->first].insert(parts->second);
  }
  std::map<std::string, Probe> probes;
  const auto classes = host.machine_path("/sys/class/rngd_mgmt");
  for (const auto& name : common::entry_names(classes)) {
    const auto parts = split_name("rngd!npu", name);
    if (!parts || parts->second != "mgmt") continue;
    Probe probe{.number = parts->first, .classes = classes};
    probe.uuid = valid_uuid(probe.read("device_uuid"));
    probe.node_suffixes = suffixes[probe.number];
    // Class entries are virtual, so only this file ties one to its PCI function.
    probes.emplace(common::lower(probe.read("busname")), probe);
  }
  return probes;
}

}  // namespace polydra::furiosa
