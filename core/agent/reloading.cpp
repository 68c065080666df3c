#include "core/agent/reloading.hpp"

#include <future>

#include "core/backend/supervisor/backend.hpp"
#include "core/backend/supervisor/backend_files.hpp"
#include "core/frontends/standalone/standalone_frontend.hpp"
#include "core/model/settings/config.hpp"
#include "core/model/state/saved_backend.hpp"
#include "core/status/status_server.hpp"

namespace polydra::core {
namespace {

std::map<std::string, std::vector<std::string>> settings_in(const Config& config) {
  std::map<std::string, std::vector<std::string>> settings;
  const auto add = [&](const std::string& key, const GivenValue& value) {
    auto& words = settings[key] = value.items;
    words.push_back(value.text);
  };
  for (const auto& [key, value] : config.effective) {
    if (!key.starts_with("log.")) add(key, value);
  }
  for (const auto& [name, section] : config.backends) {
    for (const auto& [key, value] : section.values)
      add(fmt::format("backends.{}.{}", name, key), value);
  }
  return settings;
}

/// Throws ConfigError at once; returns any other reason why the backend does not start.
std::optional<std::string> try_backend(const Config& config, const std::string& name) {
  if (!is_enabled(config, name)) return std::nullopt;
  try {
    const auto file = backend_file(config.backend_dir, name);
    require_trustworthy(file);
    Backend backend(file, config.timeouts, [] {});
    backend.open(config, settings_for(config, name, backend.describe()),
                 Backend::Access::read_only);
    return std::nullopt;
  } catch (const ConfigError&) {
    throw;
  } catch (const Error& error) {
    return error.what();
  }
}

bool fails_already(const Config& running, const std::string& name) {
  try {
    return stamp_of(backend_file(running.backend_dir, name)) && try_backend(running, name);
  } catch (const ConfigError&) {
    return true;
  }
}

}  // namespace

bool needs_restart(const Config& running, const Config& next) {
  return settings_in(running) != settings_in(next);
}

void require_usable(const Config& running, const Config& next) {
  // A wrong host_root would make every chip look vanished, and may get their pods evicted.
  const auto standing = path_problems(running);
  for (const auto& problem : path_problems(next)) {
    if (std::ranges::count(standing, problem) == 0) throw Error("{}", problem);
  }
  if (uses_api_server(next)) find_cluster_access(next.kubernetes.kubeconfigs);
  check_metrics_security(next);
  const auto installed = installed_backends(next.backend_dir);
  check_backend_names(next, installed);
  // They run in parallel, so that hung backends cost one deadline between them.
  std::vector<std::future<void>> trials;
  trials.reserve(installed.size());
  for (const auto& name : installed) {
    trials.push_back(std::async(std::launch::async, [&] {
      const auto failure = try_backend(next, name);
      if (failure && !fails_already(running, name))
        throw Error("backend {} would not start: {}", name, *failure);
    }));
  }
  for (auto& trial : trials) trial.get();
}

void remove_stranded_specs(const Config& ended, const Config& running) {
  std::error_code left_in_place;
  if (fs::equivalent(ended.cdi_dir, running.cdi_dir, left_in_place)) return;
  for (const auto& driver : stored_drivers(ended.state_dir))
    fs::remove(standalone_spec(ended.cdi_dir, driver), left_in_place);
}

}  // namespace polydra::core
