#include "controller/node_labels/features.hpp"

#include <set>

namespace polydra::controller {
namespace {

// Display controllers, coprocessors and processing accelerators.
bool is_accelerator_class(std::string_view code) {
  return code.starts_with("03") || code == "0b40" || code.starts_with("12");
}

/// The first four digits of a sysfs file such as "0x120000".
std::string pci_id(const core::fs::path& file) {
  const auto text = core::read_file(file, core::kib).value_or("");
  return text.starts_with("0x") ? text.substr(2, 4) : "";
}

TextMap labels_in(const std::string& feature_file, std::time_t now) {
  TextMap labels;
  for (const auto& line : core::split(feature_file, '\n')) {
    const auto expiry = core::between(line, "# +expiry-time=", "");
    if (expiry && core::parse_timestamp(*expiry).value_or(0) < now) return {};
    const auto equals = line.find('=');
    if (!line.starts_with('#') && equals != std::string::npos)
      labels[line.substr(0, equals)] = line.substr(equals + 1);
  }
  return labels;
}

// A report comes from its node, which must not gain a label that its kubelet could not set either,
// nor one that steers the controller.
bool may_apply(const std::string& key, const std::string& value) {
  const auto slash = key.find('/');
  if (slash == std::string::npos || !is_label_key(key) || !is_label_value(value)) return false;
  const auto domain = "." + key.substr(0, slash);
  if (domain == ".polydra.dev") return key.find('.', slash) != std::string::npos;
  return domain.ends_with(".feature.node.kubernetes.io") ||
         (!domain.ends_with(".kubernetes.io") && !domain.ends_with(".k8s.io"));
}

}  // namespace

TextMap pci_labels(const core::fs::path& sys_dir) {
  const auto devices = sys_dir / "bus/pci/devices";
  TextMap labels;
  for (const auto& address : core::list_directory(devices)) {
    const auto code = pci_id(devices / address / "class");
    if (!is_accelerator_class(code)) continue;
    labels[fmt::format("feature.node.kubernetes.io/pci-{}_{}.present", code,
                       pci_id(devices / address / "vendor"))] = "true";
  }
  return labels;
}

TextMap agent_labels(const core::fs::path& feature_dir, std::time_t now) {
  TextMap labels;
  for (const auto& name : core::list_directory(feature_dir)) {
    if (name.starts_with("polydra-"))
      labels.merge(
          labels_in(core::read_file(feature_dir / name, 64 * core::kib).value_or(""), now));
  }
  return labels;
}

Json label_patch(const Meta& node, const TextMap& reported) {
  const auto before = node.annotation(applied_labels_annotation);
  const auto listed = core::split(before, ',');
  std::set<std::string> dropped(listed.begin(), listed.end());
  std::vector<std::string> applied;
  Json metadata;
  for (const auto& [key, value] : reported) {
    const bool exists = node.labels.contains(key);
    if (!may_apply(key, value) || (dropped.erase(key) == 0 && exists)) continue;
    applied.push_back(key);
    if (!exists || node.label(key) != value) metadata["labels"][key] = value;
  }
  for (const auto& key : dropped) {
    if (may_apply(key, "") && node.labels.contains(key)) metadata["labels"][key] = nullptr;
  }
  if (const auto after = join(applied, ","); after != before)
    metadata["annotations"][applied_labels_annotation] = after.empty() ? Json() : Json(after);
  if (metadata.is_null()) return {};
  metadata["resourceVersion"] = node.version.text;
  return {{"metadata", metadata}};
}

}  // namespace polydra::controller
