#include "controller/rank_injection/plan.hpp"

#include "controller/objects/tpu_topology.hpp"
#include "controller/rank_injection/device_use.hpp"
#include "controller/rank_injection/facts.hpp"

namespace polydra::controller::rank_injection {
namespace {

constexpr const char* containers_annotation = "polydra.dev/wiring-containers";
constexpr const char* omit_annotation = "polydra.dev/wiring-omit";
// More would not fit in etcd.
constexpr std::size_t max_added_size = core::mib;

std::set<std::string> listed_in(const Pod& pod, const char* annotation) {
  std::set<std::string> names;
  for (const auto& name : core::split(pod.meta.annotation(annotation), ','))
    names.emplace(core::trimmed(name));
  names.erase("");
  return names;
}

const Profile& profile_of(const Pod& pod, const Profiles& profiles) {
  const auto name = pod.meta.label(profile_label);
  if (const auto found = profiles.find(name); found != profiles.end()) return found->second;
  std::vector<std::string> names;
  for (const auto& profile : profiles) names.push_back(profile.first);
  throw Refusal("there is no profile {}; set the label {} to one of {}", quote(name), profile_label,
                join(names));
}

struct Worker {
  const Container* container;
  Process process{};
};

// An init container runs alone, and so stands in for the first of those that run side by side.
void number_processes(std::vector<Worker>& workers) {
  std::int64_t count = 0;
  for (auto& worker : workers) {
    if (worker.container->role != Container::Role::init) worker.process.index = count++;
  }
  for (auto& worker : workers) worker.process.count = std::max<std::int64_t>(count, 1);
}

std::vector<Worker> choose_workers(const Pod& pod, const Profile& profile, const DeviceUse& use,
                                   Notes& notes) {
  auto names = listed_in(pod, containers_annotation);
  if (names.empty()) {
    for (const auto& user : use.containers) names.insert(user.first);
  }
  const bool takes_all = names.empty();
  std::vector<Worker> workers;
  for (const auto& container : pod.containers) {
    if (takes_all || names.erase(container.name) > 0) workers.push_back({&container});
  }
  if (!names.empty()) {
    throw Refusal("its annotation {} names {}, which is none of its containers",
                  containers_annotation, quote(*names.begin()));
  }
  if (workers.empty()) throw Refusal("it has no containers");
  // Counting all of them would change the numbers whenever another webhook adds a sidecar.
  if (!takes_all) number_processes(workers);
  if (takes_all && profile.devices) {
    const auto& kind = *profile.devices;
    notes.push_back(fmt::format("no container asks for {}, so all get the same variables",
                                kind.resource.empty() ? kind.driver : kind.resource));
  }
  return workers;
}

std::vector<const Rule*> rules_for(const Pod& pod, const Profile& profile, const Place& place,
                                   const DeviceUse& use) {
  auto taken = listed_in(pod, omit_annotation);
  const auto model_labels = profile.devices.value_or(DeviceKind()).model_labels;
  std::vector<const Rule*> rules;
  for (const auto& rule : profile.rules) {
    if (rule.multislice && *rule.multislice != place.is_multislice()) continue;
    if (!rule.selects.empty() && !selects(pod, use, model_labels, rule.selects)) continue;
    if (taken.insert(rule.name).second) rules.push_back(&rule);
  }
  return rules;
}

// Kubernetes leaves a reference to an unset variable as it is, which no program expects.
bool refers_to_unset(const std::string& value, const std::set<std::string>& omitted,
                     const Container& container) {
  return std::ranges::any_of(omitted, [&](const std::string& name) {
    return value.find("$(" + name + ")") != std::string::npos &&
           std::ranges::none_of(container.env,
                                [&](const Json& own) { return text_of(own, "name") == name; }) &&
           std::ranges::none_of(container.env_from_prefixes, [&](const std::string& prefix) {
             return name.starts_with(prefix);
           });
  });
}

InjectedContainer plan_container(const Worker& worker, const std::vector<const Rule*>& rules,
                                 const std::set<std::string>& omitted, Facts& facts) {
  InjectedContainer injected{*worker.container};
  const auto& env = worker.container->env;
  for (const auto* rule : rules) {
    const auto own = std::find_if(env.rbegin(), env.rend(), [&](const Json& entry) {
      return text_of(entry, "name") == rule->name;
    });
    if (own != env.rend()) {
      injected.kept.push_back(*own);
      continue;
    }
    auto value = rule->value.filled(
        [&](Placeholder placeholder) { return facts.value(placeholder, worker.process); });
    if (rule->name.size() + 1 + value.size() > max_variable_size) {
      throw Refusal("{} would pass Linux's limit of 128 KiB; use shorter names or fewer pods",
                    rule->name);
    }
    if (refers_to_unset(value, omitted, *worker.container)) continue;
    injected.added.push_back({rule->name, std::move(value)});
  }
  return injected;
}

void note_env_from(const InjectedContainer& injected, Notes& notes) {
  const auto& prefixes = injected.container.env_from_prefixes;
  std::vector<std::string> hidden;
  for (const auto& variable : injected.added) {
    if (std::ranges::any_of(prefixes, [&](const std::string& prefix) {
          return variable.name.starts_with(prefix);
        })) {
      hidden.push_back(variable.name);
    }
  }
  if (hidden.empty()) return;
  notes.push_back(
      fmt::format("in the container {}, the injected value wins over envFrom for {}; to prefer "
                  "envFrom, list them in the annotation {}",
                  quote(injected.container.name), join(hidden), omit_annotation));
}

void note_driver(const InjectedContainer& injected, const DeviceKind& kind, const DeviceUse& use,
                 Notes& notes) {
  const auto user = use.containers.find(injected.container.name);
  if (user == use.containers.end()) return;
  std::vector<std::string> exposed;
  for (const auto& name : kind.driver_sets) {
    const auto covers = [&](std::string_view pattern) {
      return pattern.ends_with('*') ? name.starts_with(pattern.substr(0, pattern.size() - 1))
                                    : name == pattern;
    };
    if (std::ranges::none_of(user->second, covers)) exposed.push_back(name);
  }
  if (exposed.empty()) return;
  notes.push_back(fmt::format(
      "the driver {} may override {}; list them in the parameter omit_env of the claim or its "
      "DeviceClass",
      kind.driver, join(exposed)));
}

void note_topology(const Pod& pod, const DeviceKind& kind, const DeviceUse& use, Notes& notes) {
  const auto annotated = pod.meta.annotation(kind.topology_annotation);
  // Any other text is the driver's to judge, and may leave the shape to the pod.
  const bool disagrees =
      use.topology.empty() || (TpuTopology::parse(use.topology) && use.topology != annotated);
  if (annotated.empty() || kind.topology_parameter.empty() || !disagrees) return;
  notes.push_back(fmt::format(
      "the driver {} does not see the annotation {}; set the claim's parameter {} to {}",
      kind.driver, kind.topology_annotation, kind.topology_parameter, quote(annotated)));
}

Plan plan_labelled(const Pod& pod, const Profile& profile, const Lookup& lookup) {
  Plan plan;
  auto& notes = plan.notes;
  const auto& kind = profile.devices;
  const auto use = kind ? find_device_use(pod, *kind, lookup, notes) : DeviceUse();
  const auto hosts = kind ? hosts_in_topology(pod, *kind, use) : std::nullopt;
  const auto place = find_place(pod, lookup, hosts, notes);
  if (kind) note_topology(pod, *kind, use, notes);
  if (hosts && *hosts != place.group.size) {
    notes.push_back(fmt::format("its topology takes {} such pods, but its {} has {}", *hosts,
                                place.job_noun(), place.group.size));
  }
  // Every other controller names its pods' hosts itself.
  if (place.workload == Workload::ray_cluster) {
    if (pod.hostname.empty()) plan.spec["hostname"] = place.group.hostname(place.in_group());
    if (pod.subdomain != place.group.subdomain) plan.spec["subdomain"] = place.group.subdomain;
  }
  // Only the profile's own variables count, which bounds the search for references to them.
  auto omitted = listed_in(pod, omit_annotation);
  std::erase_if(omitted, [&](const auto& name) {
    return std::ranges::count(profile.rules, name, &Rule::name) == 0;
  });
  const auto rules = rules_for(pod, profile, place, use);
  Facts facts(pod, place, lookup, notes);
  std::size_t added_size = 0;
  for (const auto& worker : choose_workers(pod, profile, use, notes)) {
    const auto& injected =
        plan.containers.emplace_back(plan_container(worker, rules, omitted, facts));
    for (const auto& variable : injected.added)
      added_size += variable.name.size() + variable.value.size();
    if (added_size > max_added_size) {
      throw Refusal("its variables would pass 1 MiB; name fewer containers in the annotation {}",
                    containers_annotation);
    }
    note_env_from(injected, notes);
    if (kind) note_driver(injected, *kind, use, notes);
  }
  std::set<std::string> seen;
  std::erase_if(notes, [&](const std::string& note) { return !seen.insert(note).second; });
  return plan;
}

}  // namespace

Plan plan_injection(const Pod& pod, const Profiles& profiles, const Lookup& lookup) {
  if (!pod.meta.labels.contains(profile_label))
    return {.notes = {fmt::format("no ranks are injected, since the pod lacks the label {}",
                                  profile_label)}};
  try {
    return plan_labelled(pod, profile_of(pod, profiles), lookup);
  } catch (const Refusal& refusal) {
    throw Refusal("cannot inject ranks into the pod{}: {}",
                  pod.name.empty() ? "" : " " + quote(pod.name), refusal.what());
  }
}

}  // namespace polydra::controller::rank_injection
