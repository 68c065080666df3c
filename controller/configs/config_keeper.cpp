#include "controller/configs/config_keeper.hpp"

#include "controller/configs/rollout_spec.hpp"

namespace polydra::controller {
namespace {

constexpr Metric config_condition{"config_condition",
                                  "1 if an AcceleratorConfig has the condition."};

// A status outlasts its controller, as after `helm uninstall`, and only its age can then show that.
constexpr auto check_interval = 5min;
constexpr std::time_t fresh_check_seconds = 60;

// An unknown backend is only a warning, since a node may have that backend in its own directory.
void report_unknown_backends(Events& events, const AcceleratorConfig& config,
                             const AgentSpec& agent) {
  if (!agent.backend_images.empty()) return;
  std::vector<std::string> known;
  for (const auto& backend : built_in_classes()) known.push_back(backend.first);
  for (const auto& backend : agent.backends.items()) {
    if (built_in_classes().contains(backend.key())) continue;
    events.record(resources::accelerator_configs, config.meta, Severity::warning, "UnknownBackend",
                  fmt::format("the backend {} is not one of {}, so its settings count only on "
                              "nodes that have it in hostPaths.backends",
                              quote(backend.key()), join(known)));
  }
}

}  // namespace

ConfigKeeper::ConfigKeeper(const Context& context, const ConfigSettings& settings)
    : context_(context), defaults_(settings.defaults) {
  loop_.start([this](const std::stop_token& stop) { pass(stop); });
}

void ConfigKeeper::pass(const std::stop_token& stop) {
  const auto configs = configs_.all();
  const auto sets = sets_.all();
  CoverageInputs coverage{configs, sets, defaults_};
  std::vector<Entry> entries;
  for (const auto& [name, config] : configs) {
    if (config->meta.deleting) continue;
    auto& entry = entries.emplace_back(Entry{config, agents_of(*config, sets)});
    attempt_for(entry.problems, "the spec of " + name, [&] { read_spec(entry, stop); });
    if (!entry.problems.invalid.empty()) coverage.invalid.insert(name);
  }
  if (!entries.empty()) version_ = server_version(stop);
  std::ranges::stable_sort(entries, [](const Entry& a, const Entry& b) {
    return a.config->meta.created < b.config->meta.created;
  });

  auto collisions = find_collisions(coverage, nodes_.all());
  ClassOwners owners;
  const auto stored_classes = classes_.all();
  for (auto& entry : entries) {
    entry.problems.collision = collisions[entry.config->meta.name];
    if (entry.problems.any()) owners.freeze(*entry.config, stored_classes);
  }
  for (auto& entry : entries) {
    if (entry.problems.any()) continue;
    attempt_for(entry.problems, "the DaemonSet of " + entry.config->meta.name, [&] {
      const auto classes = entry.agent ? entry.agent->classes : std::map<std::string, ClassSpec>();
      owners.require_agreement(classes);
      keep_daemon_set(entry);
      owners.add(*entry.config, classes);
    });
  }
  keep_classes(owners, configs, entries);
  applier_.sweep();

  const bool renews = Clock::now() >= next_check_;
  if (renews) next_check_ = after(check_interval);
  if (!entries.empty()) loop_.again_at(next_check_);
  std::map<TextMap, double> conditions;
  for (const auto& entry : entries) {
    const auto& config = *entry.config;
    loop_.attempt("the status of " + config.meta.name, [&] { report(entry, renews); });
    for (const auto& condition : items_of(config.status, "conditions"))
      conditions[{{"config", config.meta.name}, {"condition", text_of(condition, "type")}}] =
          text_of(condition, "status") == "True" ? 1 : 0;
  }
  context_.metrics.set(config_condition, conditions);
}

void ConfigKeeper::attempt_for(ConfigProblems& problems, const std::string& subject,
                               const std::function<void()>& work) {
  const bool done = loop_.attempt(subject, [&] {
    try {
      work();
    } catch (const InvalidSpec& error) {
      problems.invalid = error.what();
      loop_.again_at(after(retry_refused_after));
    }
  });
  if (!done) problems.failure = loop_.last_failure(subject);
}

void ConfigKeeper::read_spec(Entry& entry, const std::stop_token& stop) {
  const auto spec = entry.config->spec_over(defaults_for(entry.config->spec, defaults_));
  selection_of(*entry.config, defaults_);
  parse_rollout_spec(spec);
  if (!entry.config->runs_agent()) return;
  entry.agent = parse_agent_spec(spec);
  entry.problems.ignored_settings = ignored_settings_of(*entry.config, *entry.agent, defaults_);
  if (entry.agent->dra && !context_.api.api_version(resources::slices))
    throw InvalidSpec(
        "mode is dra, but the cluster does not serve resource.k8s.io; turn that on, or set mode: "
        "device-plugin");
  // Another image may be of a release with other settings.
  if (member(spec, "image") == member(defaults_, "image")) check_.require_valid(*entry.agent, stop);
}

void ConfigKeeper::keep_daemon_set(Entry& entry) {
  const auto* stored = entry.running ? &entry.running->meta : nullptr;
  if (entry.agent) {
    entry.applied = applier_.apply(
        resources::daemon_sets,
        agent_daemon_set(*entry.config, *entry.agent, context_.own_namespace, version_), stored);
  } else if (stored != nullptr && stored->is_owned_by(entry.config->meta.uid)) {
    context_.api.remove(resources::daemon_sets, *stored);
  }
}

void ConfigKeeper::keep_classes(const ClassOwners& owners,
                                const Objects<AcceleratorConfig>& configs,
                                std::vector<Entry>& entries) {
  const auto stored = classes_.all();
  for (const auto& named : owners.to_apply(stored, configs)) {
    const auto found = stored.find(named.first);
    ConfigProblems problems;
    attempt_for(problems, "the DeviceClass " + named.first, [&] {
      applier_.apply(resources::device_classes,
                     device_class(named.second.spec, named.second.owners, version_),
                     found == stored.end() ? nullptr : &found->second->meta);
    });
    for (auto& entry : entries) {
      if (!entry.agent || !entry.agent->classes.contains(named.first)) continue;
      if (entry.problems.invalid.empty()) entry.problems.invalid = problems.invalid;
      if (entry.problems.failure.empty()) entry.problems.failure = problems.failure;
    }
  }
  for (const auto& unwanted : owners.to_delete(stored, configs))
    loop_.attempt("the DeviceClass " + unwanted.name,
                  [&] { context_.api.remove(resources::device_classes, unwanted); });
}

void ConfigKeeper::report(const Entry& entry, bool renews) {
  const auto& config = *entry.config;
  auto status = agent_status(config, entry.problems, entry.running.get(), entry.applied);
  auto merged = config.status;
  merged.merge_patch(status);
  const auto age = wall_time() - time_of(config.status, "lastCheckTime").value_or(0);
  if (merged == config.status && (!renews || age < fresh_check_seconds)) return;
  status["lastCheckTime"] = core::format_timestamp(wall_time());
  context_.api.patch(resources::accelerator_configs, config.meta,
                     {{"metadata", {{"uid", config.meta.uid}}}, {"status", status}}, Patch::merge,
                     "status");
  if (entry.agent && int_of(config.status, "observedGeneration") != config.meta.generation)
    report_unknown_backends(context_.events, config, *entry.agent);
  for (const auto& condition : items_of(status, "conditions")) {
    const auto& old = items_of(config.status, "conditions");
    const bool is_problem =
        text_of(condition, "type") != "Ready" && text_of(condition, "status") == "True";
    if (is_problem && std::ranges::find(old, condition) == old.end())
      context_.events.record(resources::accelerator_configs, config.meta, Severity::warning,
                             text_of(condition, "type"), text_of(condition, "message"));
  }
}

KubernetesVersion ConfigKeeper::server_version(const std::stop_token& stop) {
  if (Clock::now() < version_expiry_) return version_;
  const auto version = core::server_version(context_.api.client(), {after(30s), stop});
  if (!version) {
    throw Error(
        "the API server gives no usable gitVersion at /version; check that the controller's "
        "account may get that URL");
  }
  version_expiry_ = after(10min);
  return *version;
}

}  // namespace polydra::controller
