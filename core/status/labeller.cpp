#include "core/status/labeller.hpp"

#include "core/status/feature_labels.hpp"

namespace polydra::core {
namespace {

// Long enough for an upgrade or a reboot, since DaemonSets that select on a label go with it.
constexpr std::chrono::seconds lifetime = 1h;
constexpr auto look_interval = 60s;

}  // namespace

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
  if (labels != written_ || stamp_of(file_) != stamp_ || Clock::now() >= renew_at_) {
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
  if (!labels.empty() && backend.offers("labels")) labels.merge(backend.labels());
  std::vector<std::string> problems;
  labels = valid_labels(labels, problems);
  for (auto& problem : problems) problem = fmt::format("backend {}: {}", backend.name(), problem);
  warnings_.update(problems);
  return labels;
}

}  // namespace polydra::core
