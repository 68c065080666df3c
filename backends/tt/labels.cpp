#include <algorithm>
#include <polydra/common/text.hpp>

#include "tt/machine.hpp"

namespace polydra::tt {
namespace {

constexpr std::size_t longest_label = 63;

/// Labels with the one value, or with "mixed" and all of the values under the plural key.
void label_set(const std::string& key, const std::string& plural,
               const std::set<std::string_view>& values, LabelSink out) {
  std::string joined;
  for (const auto value : values) (joined += joined.empty() ? "" : ".") += value;
  out.label(key, values.size() == 1 ? joined : "mixed");
  if (values.size() > 1) out.label(plural, joined);
}

/// In lower case, with a hyphen for each run of characters that a label cannot have.
std::string with_label_characters(std::string_view text) {
  constexpr std::string_view allowed = "abcdefghijklmnopqrstuvwxyz0123456789-_.";
  std::string value;
  bool in_run = false;
  for (const char c : common::lower(text)) {
    const bool is_allowed = allowed.find(c) != std::string_view::npos;
    if (is_allowed || !in_run) value += is_allowed ? c : '-';
    in_run = !is_allowed;
  }
  return std::string(common::trim(value, "-_."));
}

/// A path that is too long loses its first parts, since the last ones tell two places apart.
std::string label_value(std::string_view path) {
  auto value = with_label_characters(path);
  while (value.size() > longest_label && path.find('/') != std::string_view::npos) {
    path.remove_prefix(path.find('/') + 1);
    value = with_label_characters(path);
  }
  return with_label_characters(value.substr(0, longest_label));
}

void label_place_in_fabric(const HostRecord& record, LabelSink out) {
  const auto text = [&](const std::string& key, const std::string& given) {
    if (const auto value = label_value(given); !value.empty()) out.label(key, value);
  };
  const auto count = [&](const std::string& key, std::size_t number) {
    if (number > 0) out.label(key, std::to_string(number));
  };
  const auto& group = record.group;
  const auto& pod = record.pod;
  text("tenstorrent.com/datacenter.hall", record.hall);
  text("tenstorrent.com/datacenter.aisle", record.aisle);
  text("tenstorrent.com/datacenter.rack", record.rack);
  text("tenstorrent.com/datacenter.shelf-u", record.shelf);
  text("tenstorrent.com/fabric.source", record.source);
  count("tenstorrent.com/fabric.connected-hosts", record.linked_hosts);
  text("tenstorrent.com/fabric.group", group.name);
  count("tenstorrent.com/fabric.group-size", group.hosts.size());
  text("tenstorrent.com/fabric.pod", pod.name.empty() ? "" : group.name + "/" + pod.name);
  count("tenstorrent.com/fabric.pod-size", pod.hosts.size());
  // A group has a name only where the factory has described its cabling.
  text("polydra.dev/tt.host-group", host_group_id(record));
}

}  // namespace

std::string host_group_id(const HostRecord& record) {
  return record.group.hosts.empty() ? "" : label_value(*record.group.hosts.begin());
}

void publish_labels(const Machine& machine, LabelSink out) {
  if (machine.functions.empty()) return;
  const std::string domain = "tenstorrent.com/";
  std::set<std::string_view> families;
  std::set<std::string_view> products;
  for (const auto& function : machine.functions) {
    families.insert(family_of(function.device));
    products.insert(function.board.product);
  }
  out.label(domain + "device.present", "true");
  out.label(domain + "accelerator.count", std::to_string(machine.functions.size()));
  label_set(domain + "accelerator.family", domain + "accelerator.families", families, out);
  label_set(domain + "accelerator.product", domain + "accelerator.products", products, out);
  label_place_in_fabric(machine.host_record, out);

  std::int64_t asics = 0;
  std::set<std::string_view> archs;
  for (const auto& chip : machine.chips) {
    if (!chip.wiring || !chip.on_bus) continue;
    asics += chip.asic_count();
    archs.insert(arch_of(chip.slot.device));
  }
  if (asics == 0) return;
  out.label(domain + "asic.count", std::to_string(asics));
  out.label(domain + "asic.arch", std::string(archs.size() == 1 ? *archs.begin() : "mixed"));
}

}  // namespace polydra::tt
