#include "core/status/labeller.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/clock.hpp"
#include "core/base/names.hpp"
#include "core/base/text.hpp"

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

// Long enough for an upgrade or a reboot, since DaemonSets that select on a label go with it.
constexpr std::chrono::seconds lifetime = 1h;
constexpr auto look_interval = 60s;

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

Labeller::Labeller(const DriverContext& context) : context_(context) {
  worker_.start("writing the node labels of " + context.driver,
                unwritten_.while_failing(
                    "the node labels of " + context.driver + " are not written to feature_dir",
                    [this](const auto&) { return step(); }));
}

void Labeller::set_active(bool active) {
  if (active_.exchange(active) != active) wake();
}

TimePoint Labeller::step() {
  const auto& directory = context_.config.feature_dir;
  // Node Feature Discovery makes the directory, so without it there is no reader.
  if (!active_ || !stamp_of(directory)) return never;
  const auto snapshot = context_.inventory.snapshot();
  const auto backend = context_.backend.get();
  if (!snapshot->offered && !file_.empty()) remove_file(file_);
  if (!snapshot->offered || !backend) return never;

  file_ = directory / ("polydra-" + backend->name());
  const auto labels = current_labels(*snapshot, *backend);
  if (labels.empty()) {
    remove_file(file_);
    return never;
  }
  if (labels != written_ || !stamp_ || stamp_of(file_) != stamp_ || Clock::now() >= renew_at_) {
    // Every file there is read, unless its name starts with a dot.
    const auto hidden = directory / ("." + file_.filename().native());
    replace_file(hidden, render_feature_file(labels, std::time(nullptr) + lifetime.count()),
                 Sync::no, 0644);
    if (::rename(hidden.c_str(), file_.c_str()) != 0) throw SystemError("write", file_.native());
    written_ = labels;
    stamp_ = stamp_of(file_);
    renew_at_ = after(lifetime / 6);
  }
  return after(look_interval);
}

TextMap Labeller::current_labels(const Snapshot& snapshot, BackendApi& backend) {
  auto labels = common_labels(backend.name(), snapshot);
  // A chip may be listed only as the partitions that could be made of it.
  const bool has_hardware = std::ranges::any_of(snapshot.devices, [&](const auto& known) {
    return known.present && !snapshot.is_excluded(known.device);
  });
  if (has_hardware && backend.offers("labels")) labels.merge(backend.labels());
  std::vector<std::string> problems;
  labels = valid_labels(labels, problems);
  for (auto& problem : problems) problem = fmt::format("backend {}: {}", backend.name(), problem);
  warnings_.update(problems);
  return labels;
}

}  // namespace polydra::core
