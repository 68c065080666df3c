#include "tpu/sources.hpp"

#include <fmt/core.h>

#include <ctime>
#include <polydra/common/files.hpp>
#include <polydra/common/sysfs.hpp>
#include <system_error>

#include "tpu/rules/slice.hpp"

namespace polydra::tpu {
namespace {

template <class Item>
void append(std::vector<Item>& items, const std::vector<Item>& more) {
  items.insert(items.end(), more.begin(), more.end());
}

std::string dmi_names(const Host& host) {
  const auto dmi = host.machine_path("/sys/class/dmi/id");
  return common::read_attribute(dmi / "product_name").value_or("") + " " +
         common::read_attribute(dmi / "sys_vendor").value_or("");
}

}  // namespace

Sources::Sources(Host host, const Settings& settings)
    : host_(host),
      settings_(settings),
      server_(metadata_host(settings.metadata_host, dmi_names(host))) {}

Sources::Findings Sources::query(LastAnswers& last_answers) {
  Findings findings;
  findings.sources = {{settings_source, settings_.facts}, read_env_file(findings.problems)};
  const auto add_remote = [&](std::vector<Source> remote) {
    apply_last_answers(remote, last_answers);
    append(findings.sources, remote);
  };
  auto metadata = ask_metadata_server(findings);
  // A machine does not leave its slice, but a proxy in the server's place answers 404 to all.
  if (lost_slice_description(metadata, last_answers)) {
    for (auto& source : metadata) source.facts.reset();
    findings.partition_ids.reset();
    findings.problems.emplace_back(
        "the metadata server no longer describes this TPU; what it last said stands. Check what "
        "answers at its address, or set accelerator and topology in [backends.tpu]");
  }
  add_remote(std::move(metadata));
  if (leaves_unknowns(merge(findings.sources))) {
    const auto labels = host_.node_labels();
    add_remote(
        {{"the node's labels",
          labels ? std::optional(facts_from_labels(without_own_labels(*labels))) : std::nullopt,
          stored_key::node_labels}});
    findings.labelled = findings.sources.back().facts;
  }
  return findings;
}

Source Sources::read_env_file(std::vector<std::string>& problems) const {
  const auto& file = settings_.env_file;
  if (file.empty()) return {"the tpu-env file", Facts{}};
  // Someone who names a file may mean one that the agent sees, such as a ConfigMap, or the host's.
  const bool is_chosen = file != default_env_file;
  std::vector paths{host_.machine_path(file)};
  if (is_chosen) paths.insert(paths.begin(), std::filesystem::absolute(file));
  for (const auto& path : paths) {
    host_.watch_writes(path);
    try {
      if (const auto text = common::read_file(path)) {
        return {"the tpu-env file " + path.string(), facts_from_tpu_env(parse_tpu_env(*text))};
      }
    } catch (const std::system_error& error) {
      problems.push_back(fmt::format("{}; make it a readable tpu-env file", error.what()));
      return {"the tpu-env file " + path.string(), std::nullopt};
    }
  }
  if (is_chosen) {
    problems.push_back(fmt::format(
        "the setting env_file names {}, which does not exist; correct or remove the setting",
        file.string()));
  }
  return {"the tpu-env file", Facts{}};
}

std::vector<Source> Sources::ask_metadata_server(Findings& findings) {
  if (!server_) return {};
  const bool is_needed = leaves_unknowns(merge(findings.sources));
  std::vector<std::string> paths;
  if (is_needed) append(paths, slice_paths());
  if (settings_.maintenance_notices.value_or(is_needed)) append(paths, notice_paths());
  if (watcher_) {
    watcher_->ask_for(paths);
  } else if (paths.empty()) {
    return {};
  } else {
    watcher_.emplace(host_, *server_, paths);
  }
  const auto report = watcher_->report();
  if (!report.failure.empty()) findings.problems.push_back(report.failure);
  findings.notice =
      find_notice(report.answers, std::time(nullptr) + settings_.maintenance_lead_seconds);
  try {
    findings.partition_ids = find_partition_ids(report.answers);
  } catch (const std::runtime_error& error) {
    findings.problems.emplace_back(error.what());
  }
  return is_needed ? metadata_sources(report.answers) : std::vector<Source>();
}

}  // namespace polydra::tpu
