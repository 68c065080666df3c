// Reads the Facts: no more than the pod's state calls for, and as much as the user may see.
#include "controller/kubectl/why/why_command.hpp"

#include "controller/kubectl/agents.hpp"
#include "controller/kubectl/fleet/reading.hpp"
#include "controller/kubectl/why/explanation.hpp"
#include "controller/kubectl/why/hosts.hpp"
#include "core/base/names.hpp"
#include "core/base/terminal.hpp"

namespace polydra::controller::kubectl::why {
namespace {

using fleet::if_allowed;
using fleet::read_meanwhile;

constexpr Resource whole_pods{"", "v1", "pods", "Pod"};
constexpr Resource whole_events{"", "v1", "events", "Event"};
constexpr Resource resource_quotas{"", "v1", "resourcequotas", "ResourceQuota"};
constexpr Resource pod_conditions = resources::pods.with("status{conditions{type status}}");
constexpr std::array workload_kinds{Resource{"batch", "v1", "jobs", "Job"},
                                    Resource{"apps", "v1", "deployments", "Deployment"},
                                    Resource{"apps", "v1", "replicasets", "ReplicaSet"},
                                    Resource{"apps", "v1", "statefulsets", "StatefulSet"},
                                    Resource{"apps", "v1", "daemonsets", "DaemonSet"}};

/// The word is empty, or it is what kubectl takes, such as "job", "jobs" or "job.batch".
bool allows_kind(const std::string& word, const Resource& resource) {
  static const TextMap short_names{{"po", "pod"},
                                   {"deploy", "deployment"},
                                   {"rs", "replicaset"},
                                   {"sts", "statefulset"},
                                   {"ds", "daemonset"}};
  auto kind = core::lower_case(word.substr(0, word.find('.')));
  if (short_names.contains(kind)) kind = short_names.at(kind);
  return word.empty() || kind == resource.plural || kind + "s" == resource.plural;
}

std::string selector_text(const Json& selector) {
  std::vector<std::string> parts;
  for (const auto& [key, value] : text_map_of(selector, "matchLabels"))
    parts.push_back(key + "=" + value);
  for (const auto& one : items_of(selector, "matchExpressions")) {
    const auto key = text_of(one, "key");
    const auto operation = core::lower_case(text_of(one, "operator"));
    const auto values = texts_of(one, "values");
    parts.push_back(!values.empty() ? fmt::format("{} {} ({})", key, operation, join(values, ","))
                    : operation == "exists" ? key
                                            : "!" + key);
  }
  return join(parts, ",");
}

/// Which of a workload's pods to explain: the lowest.
int urgency_rank(const Json& pod) {
  const auto phase = text_of(member(pod, "status"), "phase");
  if (phase == "Succeeded" || phase == "Failed" || parse_meta(pod).deleting) return 3;
  if (phase != "Pending") return 2;
  return text_of(member(pod, "spec"), "nodeName").empty() ? 0 : 1;
}

class Inquiry {
 public:
  explicit Inquiry(Session& session) : session_(session), api_(session.api()) {}

  void read(const std::string& kind, const std::string& name) {
    facts_.name = {session_.namespace_name(), name};
    if (allows_kind(kind, whole_pods))
      facts_.pod = api_.find(whole_pods, facts_.name).value_or(Json());
    if (facts_.pod.is_null()) read_workload(kind);
    if (facts_.pod.is_null()) return;
    const auto devices = core::read_pod_devices(facts_.pod);
    const bool is_pending = text_of(member(facts_.pod, "status"), "phase") == "Pending";
    if (is_pending) facts_.events = read_events("involvedObject.uid=" + parse_meta(facts_.pod).uid);
    if (devices.claims.empty() && fleet::limits_of(facts_.pod).empty()) return;
    for (const auto& entry : devices.claims) {
      read_object(resources::claims, entry.claim_name, facts_.claims);
      read_object(resources::claim_templates, entry.template_name, facts_.templates);
    }
    read_object(resources::claims, devices.extended_claim, facts_.claims);
    facts_.classes =
        noted(if_allowed([&] { return fleet::read_classes(session_); }), "DeviceClasses");
    if (!facts_.node_name().empty()) {
      read_own_node(is_pending);
    } else if (is_pending) {
      read_cluster();
    }
  }

  [[nodiscard]] const Facts& facts() const { return facts_; }

  [[nodiscard]] std::vector<std::string> notes() const {
    auto notes = notes_;
    if (!forbidden_.empty()) {
      notes.insert(notes.begin(),
                   fmt::format("you may not read {}, so the answer may be incomplete",
                               some_of(forbidden_, forbidden_.size())));
    }
    return notes;
  }

 private:
  template <class Result>
  std::optional<Result> noted(std::optional<Result> result, std::string what) {
    if (!result) add_once(forbidden_, std::move(what));
    return result;
  }

  std::vector<Json> list_own(const Resource& resource, const std::string& query = "") {
    return noted(if_allowed([&] { return api_.list(resource, facts_.name.namespace_name, query); }),
                 fmt::format("{}s", resource.kind))
        .value_or(std::vector<Json>());
  }

  /// Null if it does not exist, and nothing if it may not be read.
  std::optional<Json> find_own(const Resource& resource, const std::string& name) {
    const auto find = [&] {
      if (!api_.api_version(resource)) return Json();
      return api_.find(resource.with("", Resource::no_limit), {facts_.name.namespace_name, name})
          .value_or(Json());
    };
    return noted(if_allowed(find), fmt::format("{}s", resource.kind));
  }

  void read_object(const Resource& resource, const std::string& name,
                   std::map<std::string, Json>& objects) {
    if (name.empty() || objects.contains(name)) return;
    if (auto object = find_own(resource, name)) objects.emplace(name, std::move(*object));
  }

  std::vector<Event> read_events(const std::string& selector) {
    std::vector<Event> events;
    for (const auto& object : list_own(whole_events, field_query(selector)))
      events.push_back(Event::parse(object));
    return events;
  }

  void read_workload(const std::string& kind) {
    for (const auto& resource : workload_kinds) {
      if (facts_.workload.is_null() && allows_kind(kind, resource))
        facts_.workload = find_own(resource, facts_.name.name).value_or(Json());
    }
    facts_.failed_creates = read_events("reason=FailedCreate");
    facts_.quotas = list_own(resource_quotas);
    if (facts_.workload.is_null()) return;
    const auto selector = selector_text(member(member(facts_.workload, "spec"), "selector"));
    auto pods = list_own(whole_pods, label_query(selector));
    facts_.active_pods = static_cast<std::size_t>(
        std::ranges::count_if(pods, [](const Json& pod) { return urgency_rank(pod) < 3; }));
    if (!pods.empty()) facts_.pod = std::move(*std::ranges::min_element(pods, {}, urgency_rank));
  }

  void read_own_node(bool is_pending) {
    const auto node = facts_.node_name();
    auto slices =
        noted(if_allowed([&] {
                return fleet::read_slices(session_, field_query("spec.nodeName=" + node), {});
              }),
              "ResourceSlices");
    std::vector<fleet::Allocation> own;
    for (const auto& [name, claim] : facts_.claims)
      std::ranges::move(fleet::allocations_in(claim), std::back_inserter(own));
    if (slices) facts_.pools = fleet::assemble_pools(std::move(*slices), std::move(own));
    if (!is_pending) return;
    facts_.nodes = noted(if_allowed([&] { return fleet::read_nodes(session_, node); }), "Nodes");
    const auto agents =
        noted(if_allowed([&] { return find_agent_pods(session_, node); }), all_pods);
    if (const auto* agent = agents ? entry_of(*agents, node) : nullptr)
      facts_.agent_problem = agent->problem;
  }

  void read_cluster() {
    auto nodes = read_meanwhile([this] { return fleet::read_nodes(session_, ""); });
    auto unstarted = read_meanwhile([this] { return read_unstarted_pods(); });
    if (const auto version = core::server_version(api_.client(), session_.call()))
      facts_.release = (*version)[1];
    facts_.quotas = list_own(resource_quotas);
    const auto demand = demand_of(facts_.pod, facts_);
    if (!demand.requests.empty() || !demand.pins.empty()) read_pools(demand);
    facts_.nodes = noted(nodes.get(), "Nodes");
    facts_.unstarted_pods = noted(unstarted.get(), all_pods).value_or(std::set<std::string>());
    const auto is_counted = [&](const auto& limit) { return is_from_plugins(limit.first, facts_); };
    if (std::ranges::any_of(demand.limits, is_counted))
      facts_.limit_users =
          noted(if_allowed([&] { return fleet::read_limit_users(session_, ""); }), all_pods);
  }

  std::set<std::string> read_unstarted_pods() {
    const auto names =
        api_.list(pod_conditions, "", field_query("status.phase=Pending,spec.nodeName!="),
                  [](const Json& pod) {
                    return is_condition_true(pod, "PodReadyToStartContainers")
                               ? std::nullopt
                               : std::optional(parse_meta(pod).key());
                  });
    return {names.begin(), names.end()};
  }

  void read_pools(const Demand& demand) {
    auto claims =
        std::async(std::launch::async, [this] { return fleet::read_allocations(session_); });
    const auto rules =
        noted(if_allowed([&] { return fleet::read_rules(session_); }), "DeviceTaintRules")
            .value_or(fleet::Rules());
    fleet::DeviceFields fields;
    fields.add_amounts();
    fields.add(rules, facts_.classes);
    for (const auto& request : demand.requests) {
      for (const auto& ask : request.alternatives) fields.add(ask.selectors);
    }
    for (const auto& constraint : demand.constraints) fields.add_attribute(constraint.attribute);
    auto slices =
        noted(if_allowed([&] {
                return fleet::read_slices(session_, "", fields, fleet::States::exceptional);
              }),
              "ResourceSlices");
    auto allocations = claims.get();
    facts_.knows_all_claims = allocations.gap.empty();
    if (!facts_.knows_all_claims)
      add_once<std::string>(forbidden_, "other namespaces' ResourceClaims");
    if (!slices) {
      std::erase_if(allocations.found, [&](const fleet::Allocation& one) {
        return one.claim.namespace_name != facts_.name.namespace_name;
      });
      facts_.own_allocations = std::move(allocations.found);
      return;
    }
    auto pools = fleet::assemble_pools(std::move(*slices), std::move(allocations.found));
    notes_ = fleet::apply_rules(rules, facts_.classes, pools);
    read_samples(pools);
    facts_.pools = std::move(pools);
  }

  /// One node's slices of each driver show which attributes there are to choose from.
  void read_samples(const std::vector<Pool>& pools) {
    std::set<std::string> drivers;
    for (const auto& pool : pools) {
      if (pool.node.empty() || !drivers.insert(pool.driver).second) continue;
      const auto query =
          field_query(fmt::format("spec.nodeName={},spec.driver={}", pool.node, pool.driver));
      std::ranges::move(fleet::read_slices(session_, query, fleet::DeviceFields::all()),
                        std::back_inserter(facts_.samples));
    }
  }

  static constexpr const char* all_pods = "other namespaces' pods";

  Session& session_;
  Api& api_;
  Facts facts_;
  std::vector<std::string> forbidden_;
  std::vector<std::string> notes_;
};

}  // namespace

int show_why(Session& session, const std::string& subject, bool json) {
  const auto slash = subject.find('/');
  const auto kind = slash == std::string::npos ? "" : subject.substr(0, slash);
  const auto name = subject.substr(slash + 1);
  const auto is_allowed = [&](const Resource& resource) { return allows_kind(kind, resource); };
  if (!is_allowed(whole_pods) && std::ranges::none_of(workload_kinds, is_allowed)) {
    throw Error(
        "{} is not one of pod, job, deployment, replicaset, statefulset and daemonset; a "
        "namespace is named with -n",
        quote(kind));
  }
  if (!core::is_dns_subdomain(name)) throw Error("{} is not the name of a pod", quote(name));
  Inquiry inquiry(session);
  inquiry.read(kind, name);
  for (const auto& note : inquiry.notes()) print_note(note);
  const auto explanation = explain(inquiry.facts());
  core::show(json ? explanation_json(explanation) : explanation_text(explanation));
  return 0;
}

}  // namespace polydra::controller::kubectl::why
