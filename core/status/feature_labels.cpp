#include "core/status/feature_labels.hpp"

#include <fmt/core.h>

#include "core/base/names.hpp"
#include "core/base/text.hpp"
#include "core/base/timestamps.hpp"

namespace polydra::core {
namespace {

// Node Feature Discovery ignores a feature file of more than 64 KiB.
constexpr std::size_t max_labels = 128;

std::string to_label_value(std::string_view text) {
  std::string value;
  for (const char c : text) {
    if (value.empty() && !is_alphanumeric(c)) continue;
    value += is_alphanumeric(c) || c == '.' || c == '_' ? c : '-';
  }
  value.resize(std::min(value.size(), max_label_length));
  while (!value.empty() && !is_alphanumeric(value.back())) value.pop_back();
  return value;
}

bool is_allowed_key(const std::string& key) {
  const auto parts = split(key, '/');
  if (parts.size() != 2 || !is_dns_subdomain(parts[0]) || parts[1].empty()) return false;
  const auto is_under = [&](const std::string& domain) {
    return ("." + parts[0]).ends_with("." + domain);
  };
  return to_label_value(parts[1]) == parts[1] &&
         (!is_under("kubernetes.io") || is_under("feature.node.kubernetes.io"));
}

}  // namespace

TextMap common_labels(const std::string& backend, const Snapshot& snapshot) {
  std::size_t count = 0;
  std::map<std::string, std::set<std::string>> values;
  for (const auto& known : snapshot.devices) {
    const auto& device = known.device;
    if (!known.present || device.secondary || snapshot.is_excluded(device)) continue;
    ++count;
    values["model"].insert(device.model);
    values["driver-version"].insert(device.driver_version);
    values["firmware-version"].insert(device.firmware_version);
  }
  if (count == 0) return {};
  const auto prefix = fmt::format("polydra.dev/{}.", backend);
  TextMap labels{{prefix + "present", "true"}, {prefix + "count", std::to_string(count)}};
  for (auto& [name, distinct] : values) {
    distinct.erase("");
    if (!distinct.empty())
      labels[prefix + name] = distinct.size() == 1 ? *distinct.begin() : "mixed";
  }
  return labels;
}

TextMap valid_labels(const TextMap& labels, std::vector<std::string>& problems) {
  TextMap valid;
  for (const auto& [key, value] : labels) {
    if (!is_allowed_key(key)) {
      problems.push_back(fmt::format(
          "the label {} is dropped: its key is not domain/name, or Kubernetes reserves the domain",
          quote(key)));
    } else if (valid.size() == max_labels) {
      problems.push_back(fmt::format("labels beyond the first {} are dropped", max_labels));
    } else {
      valid[key] = to_label_value(value);
    }
  }
  return valid;
}

std::string render_feature_file(const TextMap& labels, std::time_t expiry) {
  auto text = fmt::format("# +expiry-time={}\n", format_timestamp(expiry));
  for (const auto& [key, value] : labels) text += fmt::format("{}={}\n", key, value);
  return text;
}

}  // namespace polydra::core
