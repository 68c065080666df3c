#include "controller/cli/commands.hpp"
#include "controller/cli/explain_input.hpp"
#include "controller/node_pools/explanation.hpp"
#include "controller/rank_injection/place.hpp"
#include "controller/rank_injection/plan.hpp"
#include "controller/rank_injection/yaml_documents.hpp"

namespace polydra::controller {
namespace {

Json explained_env(const rank_injection::InjectedContainer& wired,
                   std::vector<std::string>& notes) {
  auto env = Json::object();
  for (const auto& variable : wired.added) env[variable.name] = variable.value;
  for (const auto& own : wired.kept) {
    const auto name = text_of(own, "name");
    if (const auto& source = member(own, "valueFrom"); source.is_object()) {
      env[name] = {{"valueFrom", source}};
    } else {
      env[name] = rank_injection::scalar_text(member(own, "value")).value_or("");
    }
    notes.push_back(
        fmt::format("the container {} keeps its own {}", quote(wired.container.name), name));
  }
  return env;
}

// So that the pool is designed for the very Job that the pod would be wired into.
JobHint job_of(const rank_injection::Pod& pod, const Lookup& lookup) {
  try {
    rank_injection::Notes assumed_size;
    const auto place = rank_injection::find_place(pod, lookup, 1, assumed_size);
    return {place.group.job_name(place.job), place.job_set ? place.job_set->name : "",
            assumed_size.empty() ? place.group.size : 0};
  } catch (const Refusal&) {
    return {};
  }
}

PoolExplanation explained_pool(const PodFile& input, const NodePoolSettings& settings,
                               const JobHint& hint, bool is_wired) {
  try {
    return explain_node_pool(input.pod, input.others, settings, hint);
  } catch (const Error& error) {
    // Such a pod does well on nodes that exist already.
    if (!is_wired || settings.enabled) throw;
    return {nullptr, {fmt::format("no node pool: {}", error.what())}};
  }
}

}  // namespace

int explain(const Config& config, const std::string& file) {
  const auto profiles = rank_injection::load_profiles(config.wiring.profile_dir);
  const auto input = read_pod_file(file);
  const auto pod = rank_injection::parse_pod(input.pod);
  const auto lookup = file_lookup(pod.meta.namespace_name, input.others);
  auto plan = rank_injection::plan_injection(pod, profiles, lookup);
  const auto pool =
      explained_pool(input, config.node_pools, job_of(pod, lookup), !plan.containers.empty());
  Json answer{
      {"env", Json::object()}, {"containers", Json::object()}, {"nodePool", pool.node_pool}};
  for (const auto& wired : plan.containers) {
    const auto env = explained_env(wired, plan.notes);
    if (answer["containers"].empty()) answer["env"] = env;
    answer["containers"][wired.container.name] = env;
  }
  plan.notes.insert(plan.notes.end(), pool.notes.begin(), pool.notes.end());
  answer["notes"] = plan.notes;
  // All in ASCII, so that no control character reaches a terminal.
  fmt::print("{}\n", answer.dump(2, ' ', true, Json::error_handler_t::replace));
  if (std::fflush(stdout) != 0) throw core::SystemError("write", "the standard output");
  return 0;
}

}  // namespace polydra::controller
