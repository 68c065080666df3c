#include "tpu/rules/facts.hpp"

#include <algorithm>
#include <initializer_list>
#include <polydra/common/text.hpp>

#include "tpu/rules/catalog.hpp"
#include "tpu/rules/topology.hpp"

namespace polydra::tpu {
namespace {

using common::split;
using common::trim;

/// Undoes what editors do. Keys and values are ASCII, so UTF-16 only needs its zeros dropped, and
/// all else is as good as a blank: a byte order mark, a no-break space, a curly quote.
std::string plain_lines(std::string_view text) {
  std::string plain(text);
  std::erase(plain, '\0');
  std::ranges::replace(plain, '\r', '\n');
  std::ranges::replace_if(
      plain, [](unsigned char byte) { return byte >= 0x80; }, ' ');
  return plain;
}

std::string_view bare_value(std::string_view text) {
  text = trim(text);
  if (text.starts_with('\'') || text.starts_with('"')) {
    const auto closing = text.find(text.front(), 1);
    if (closing != std::string_view::npos) return trim(text.substr(1, closing - 1), " \t'\"");
  }
  if (text.starts_with('#')) return {};
  return trim(text.substr(0, std::min(text.find(" #"), text.find("\t#"))), " \t'\"");
}

std::string first_value(const KeyValues& values, std::initializer_list<const char*> keys) {
  for (const char* key : keys) {
    const auto found = values.find(key);
    if (found != values.end() && !found->second.empty()) return found->second;
  }
  return {};
}

/// Only for several hosts: the hardware gives the topology of one.
std::string topology_from_bounds(const Shape& block, const KeyValues& values,
                                 const std::string& accelerator_name) {
  auto shape = parse_shape(first_value(values, {"HOST_BOUNDS"}), ',');
  const auto accelerator = find_accelerator(accelerator_name);
  if (!shape || shape->chips() == 1 || !accelerator) return {};
  for (std::size_t axis = 0; axis < block.axes.size(); ++axis) {
    shape->axes.at(axis) *= block.axes.at(axis);
  }
  return topology_text(*shape, accelerator->traits());
}

bool is_host_name(std::string_view text) {
  return !text.empty() && common::lower(text).find_first_not_of(
                              "abcdefghijklmnopqrstuvwxyz0123456789.-") == std::string::npos;
}

}  // namespace

KeyValues parse_tpu_env(std::string_view text) {
  KeyValues values;
  const auto plain = plain_lines(text);
  for (const auto line : split(plain, '\n')) {
    const auto colon = line.find(':');
    const auto key = trim(line.substr(0, colon));
    if (colon == std::string_view::npos || key.empty() || key.starts_with('#')) continue;
    values[std::string(key)] = bare_value(line.substr(colon + 1));
  }
  return values;
}

KeyValues parse_kube_labels(std::string_view text) {
  KeyValues labels;
  for (const auto label : split(text, ',')) {
    const auto sides = split(label, '=');
    if (sides.size() == 2) labels[std::string(trim(sides[0]))] = trim(sides[1]);
  }
  return labels;
}

std::string parse_worker_endpoints(std::string_view text) {
  std::string addresses;
  for (const auto endpoint : split(trim(text), ',')) {
    const auto fields = split(trim(endpoint), ':');
    // An entry is a host name, or in the older format "NAME:NETWORK:ADDRESS".
    const auto host = fields.size() == 1 ? fields[0] : fields.size() > 2 ? fields[2] : "";
    // Skipping one entry would give every later worker another's address.
    if (!is_host_name(host)) return {};
    addresses.append(addresses.empty() ? "" : ",").append(host);
  }
  return addresses;
}

Facts facts_from_tpu_env(const KeyValues& values) {
  const auto type = first_value(values, {"ACCELERATOR_TYPE", "TYPE"});
  Facts facts{.accelerator = accelerator_of_type(type),
              .chip_count = first_value(values, {"CHIPS_PER_HOST_BOUNDS"}),
              .topology = first_value(values, {"TOPOLOGY"}),
              .ici_resiliency = first_value(values, {"ENABLE_ICI_RESILIENCY"}),
              .worker_id = first_value(values, {"WORKER_ID"})};
  const auto suffix = split(type, '-').back();
  if (common::number_after("", suffix)) facts.slice_cores = suffix;
  // Bounds that do not parse stay as they are, to be refused with the source's name.
  if (const auto block = parse_shape(facts.chip_count, ',')) {
    facts.chip_count = std::to_string(block->chips());
    if (facts.topology.empty()) {
      facts.topology = topology_from_bounds(*block, values, facts.accelerator);
    }
  }
  return facts;
}

Facts facts_from_labels(const KeyValues& labels) {
  return {
      .accelerator = first_value(
          labels, {"tpu.google.com/accelerator", "cloud.google.com/gke-tpu-accelerator"}),
      .chip_count = first_value(
          labels, {"tpu.google.com/chip-count", "cloud.google.com/gke-accelerator-count"}),
      .topology =
          first_value(labels, {"tpu.google.com/topology", "cloud.google.com/gke-tpu-topology"}),
      .ici_resiliency = first_value(
          labels, {"tpu.google.com/ici-resiliency", "cloud.google.com/gke-tpu-ici-resiliency"}),
      .topology_mode = first_value(labels, {"cloud.google.com/gke-accelerator-topology-mode"}),
  };
}

}  // namespace polydra::tpu
