#include <cstdio>

#include "controller/cli/commands.hpp"
#include "controller/node_pools/explanation.hpp"
#include "controller/rank_injection/place.hpp"
#include "controller/rank_injection/plan.hpp"
#include "core/base/formats/yaml.hpp"

namespace polydra::controller {
namespace {

struct PodFile {
  Json pod;
  /// Its owners, claims and whatever else came with it.
  std::vector<Json> others;
};

// The path /dev/stdin is not used, since it cannot be opened if the input is a socket.
std::string read_standard_input() {
  std::string text(core::max_yaml_size + 1, '\0');
  text.resize(std::fread(text.data(), 1, text.size(), stdin));
  if (std::ferror(stdin) != 0) throw core::SystemError("read", "the standard input");
  return text;
}

// People leave the quotes off a label's number, and what they mean is plain.
void quote_text_maps(Json& json) {
  if (!json.is_structured()) return;
  for (const auto* key : {"labels", "annotations", "nodeSelector"}) {
    if (!member(json, key).is_object()) continue;
    for (auto& value : json[key]) value = core::scalar_text(value).value_or("");
  }
  for (auto& child : json) quote_text_maps(child);
}

void flatten(Json document, const std::string& file, std::vector<Json>& objects) {
  const auto kind = text_of(document, "kind");
  if (document.is_array()) {
    for (auto& item : document) flatten(std::move(item), file, objects);
  } else if (kind.ends_with("List") && document.contains("items")) {
    for (auto item : items_of(document, "items")) {
      // The API server leaves the kind off the items of a PodList.
      if (item.is_object() && kind != "List") item.emplace("kind", kind.substr(0, kind.size() - 4));
      flatten(std::move(item), file, objects);
    }
  } else if (kind.empty()) {
    for (const auto* key : {"Kind", "KIND"}) {
      if (document.contains(key)) throw Error("{}: the key {} must be spelled kind", file, key);
    }
    throw Error("{}: object {} has no kind, so this is not a Kubernetes manifest", file,
                objects.size() + 1);
  } else {
    quote_text_maps(document);
    objects.push_back(std::move(document));
  }
}

/// "-" is the standard input. Lists are flattened, and the first Pod is the one to explain.
PodFile read_pod_file(const std::string& file) {
  const auto name = file == "-" ? "the standard input" : file;
  const auto text =
      file == "-" ? read_standard_input() : core::read_required_file(file, core::max_yaml_size);
  std::vector<Json> objects;
  for (auto& document : core::parse_documents(text, name))
    flatten(std::move(document), name, objects);
  if (objects.empty()) throw Error("{} is empty; it should hold a Pod", name);
  const auto found =
      std::ranges::find_if(objects, [](const Json& one) { return text_of(one, "kind") == "Pod"; });
  if (found == objects.end()) {
    for (const auto& object : objects) {
      const auto kind = text_of(object, "kind");
      if (core::lower_case(core::trimmed(kind)) == "pod")
        throw Error("{}: the kind {} must be spelled Pod", name, quote(kind));
    }
    throw Error("{} has no Pod; put one before the object of the kind {}", name,
                quote(text_of(objects.front(), "kind")));
  }
  auto pod = std::move(*found);
  objects.erase(found);
  if (items_of(member(pod, "spec"), "containers").empty())
    throw Error("{}: the Pod needs a list of containers, at spec.containers", name);
  return {std::move(pod), std::move(objects)};
}

Json explained_env(const rank_injection::InjectedContainer& wired,
                   std::vector<std::string>& notes) {
  auto env = Json::object();
  for (const auto& variable : wired.added) env[variable.name] = variable.value;
  for (const auto& own : wired.kept) {
    const auto name = text_of(own, "name");
    if (const auto& source = member(own, "valueFrom"); source.is_object()) {
      env[name] = {{"valueFrom", source}};
    } else {
      env[name] = core::scalar_text(member(own, "value")).value_or("");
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
    if (place.workload != rank_injection::Workload::job) return {};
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
    // A pod that gets ranks but no pool can still run on existing nodes.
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
  if (!plan.spec.empty()) answer["spec"] = plan.spec;
  plan.notes.insert(plan.notes.end(), pool.notes.begin(), pool.notes.end());
  answer["notes"] = plan.notes;
  // The output is ASCII, so that no control character reaches a terminal.
  fmt::print("{}\n", answer.dump(2, ' ', true, Json::error_handler_t::replace));
  if (std::fflush(stdout) != 0) throw core::SystemError("write", "the standard output");
  return 0;
}

}  // namespace polydra::controller
