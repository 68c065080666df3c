// Claims and pods that were never created. A quota is told by its numbers, not by an Event's words.
#include "controller/kubectl/why/checks.hpp"
#include "controller/kubectl/why/hosts.hpp"

namespace polydra::controller::kubectl::why {
namespace {

constexpr const char* claim_count_key = "count/resourceclaims.resource.k8s.io";
constexpr const char* class_key_suffix = ".deviceclass.resource.k8s.io/devices";

/// The quota that packaging/examples/quotas/policies.yaml applies to, which tenants may not read.
constexpr const char* policed_quota = "devices";
/// As in that file: for each class of whole chips, the sizes of all classes of the same hardware.
const std::map<std::string, fleet::Counts> class_sizes{
    {"gpu.nvidia.com", {{"gpu.nvidia.com", 1}, {"mig.nvidia.com", 1}}},
    {"npu.furiosa.ai",
     {{"npu.furiosa.ai", 8},
      {"4core.npu.furiosa.ai", 4},
      {"2core.npu.furiosa.ai", 2},
      {"1core.npu.furiosa.ai", 1}}},
    {"tenstorrent.com",
     {{"tenstorrent.com", 1},
      {"board.tenstorrent.com", 2},
      {"tray.tenstorrent.com", 8},
      {"mesh.tenstorrent.com", 8}}}};

/// What some objects would add, by the key of a quota.
using Charges = fleet::Counts;

void charge_request(Charges& charges, const Request& request, const Facts& facts) {
  // Of alternatives, a quota counts the most that each class could be asked for.
  fleet::Counts by_class;
  for (const auto& ask : request.alternatives) {
    const auto count = static_cast<std::int64_t>(ask.all ? most_devices_in_a_claim : ask.count);
    by_class[ask.class_name] = std::max(by_class[ask.class_name], count);
  }
  for (const auto& [name, count] : by_class) {
    charges[name + class_key_suffix] += count;
    // A limit has been charged to these two with its pod.
    if (facts.release < 35 || !request.resource.empty()) continue;
    charges[fmt::format("requests.{}{}", fleet::class_resource_prefix, name)] += count;
    if (const auto* named = facts.find_class(name))
      charges["requests." + text_of(named->spec, "extendedResourceName")] += count;
  }
}

/// A line for each key of a quota that has no room. Scopes can only narrow a quota to some pods.
std::vector<std::string> exceeded(const Charges& charges, const Facts& facts, bool with_scopes) {
  std::vector<std::string> lines;
  for (const auto& quota : facts.quotas) {
    const auto& spec = member(quota, "spec");
    const bool is_scoped = spec.contains("scopes") || spec.contains("scopeSelector");
    if (is_scoped && !with_scopes) continue;
    auto used = fleet::amounts_of(member(quota, "status"), "used");
    for (const auto& [key, hard] : fleet::amounts_of(member(quota, "status"), "hard")) {
      const auto* more = entry_of(charges, key);
      if (more == nullptr || used[key] + *more * core::Quantity::one <= hard) continue;
      lines.push_back(fmt::format(
          "The ResourceQuota {} limits {} to {}{}. It counts {} as used, and this needs {} more.",
          parse_meta(quota).name, key, fleet::amount_text(hard),
          is_scoped ? " for the pods in its scope" : "", fleet::amount_text(used[key]), *more));
    }
  }
  return lines;
}

/// A line for each kind of hardware whose devices of all sizes would add up to too much.
std::vector<std::string> exceeded_totals(Charges charges, const Json& status) {
  const auto hard = fleet::amounts_of(status, "hard");
  auto used = fleet::amounts_of(status, "used");
  std::vector<std::string> lines;
  for (const auto& [whole, sizes] : class_sizes) {
    const auto* most = entry_of(hard, whole + class_key_suffix);
    std::int64_t before = 0;
    std::int64_t more = 0;
    for (const auto& [name, size] : sizes) {
      before +=
          size * static_cast<std::int64_t>(used[name + class_key_suffix] / core::Quantity::one);
      more += size * charges[name + class_key_suffix];
    }
    const auto unit = sizes.at(whole);
    if (most == nullptr || more == 0 || (before + more) * core::Quantity::one <= *most * unit)
      continue;
    const auto chips = [&](std::int64_t size) {
      return static_cast<double>(size) / static_cast<double>(unit);
    };
    lines.push_back(
        fmt::format("The ResourceQuota {} limits devices of all sizes to {} of {}. They add up to "
                    "{:g}, and this needs {:g} more.",
                    policed_quota, fleet::amount_text(*most), whole, chips(before), chips(more)));
  }
  return lines;
}

/// A line for each reason that the policies of docs/quotas.md have to refuse the requests.
std::vector<std::string> policy_refusals(const std::vector<Request>& requests,
                                         const Charges& charges, const Facts& facts) {
  const auto quota = std::ranges::find_if(
      facts.quotas, [](const Json& one) { return parse_meta(one).name == policed_quota; });
  if (quota == facts.quotas.end()) return {};
  auto lines = exceeded_totals(charges, member(*quota, "status"));
  const auto& listed = member(member(*quota, "spec"), "hard");
  for (const auto& request : requests) {
    for (const auto& ask : request.alternatives) {
      if (!listed.contains(ask.class_name + class_key_suffix))
        add_once(
            lines,
            fmt::format(
                "The ResourceQuota {} does not list the DeviceClass {}; use a class that it lists.",
                policed_quota, ask.class_name));
      if (!ask.capacity.empty())
        add_once(lines,
                 fmt::format(
                     "The ResourceQuota {} counts equal shares; remove capacity from the request.",
                     policed_quota));
    }
  }
  if (!lines.empty())
    lines.emplace_back("This holds if the admission policies of docs/quotas.md are installed.");
  return lines;
}

/// Names the quotas that count claims or devices; empty if none does.
std::string device_quotas_text(const Facts& facts) {
  std::vector<std::string> names;
  for (const auto& quota : facts.quotas) {
    for (const auto& entry : members_of(member(quota, "spec"), "hard")) {
      const auto& key = entry.first;
      if (key == claim_count_key || key.ends_with(class_key_suffix) ||
          fleet::is_extended_resource(core::between(key, "requests.", "").value_or("")))
        add_once(names, parse_meta(quota).name);
    }
  }
  if (names.empty()) return "";
  return fmt::format(
      "The ResourceQuota {} limits devices here. Its numbers show no cause, but an admission "
      "policy may count differently.",
      join(names, " or "));
}

bool lacks_claim_for_limits(const Facts& facts) {
  const auto name = core::read_pod_devices(facts.pod).extended_claim;
  const auto* claim = entry_of(facts.claims, name);
  return name.empty() || (claim != nullptr && claim->is_null());
}

/// Those of the pod's limits for which the scheduler has yet to create the claim.
std::vector<Request> unmade_limits(const Demand& demand, const Facts& facts) {
  if (!lacks_claim_for_limits(facts)) return {};
  // A refusal is an error to the scheduler. It shows that a claim was tried, and not a device
  // plugin.
  const bool has_failed =
      text_of(condition_of(facts.pod, "PodScheduled"), "reason") == "SchedulerError";
  std::vector<Request> requests;
  for (const auto& [resource, count] : demand.limits) {
    if (!has_failed && is_from_plugins(resource, facts)) continue;
    const auto known = std::ranges::find(demand.requests, resource, &Request::resource);
    const auto* usual = built_in_class_for(resource);
    if (known != demand.requests.end()) {
      requests.push_back(*known);
    } else if (has_failed && !facts.classes && usual != nullptr) {
      const Ask ask{.class_name = usual->name, .count = static_cast<std::size_t>(count)};
      requests.push_back({.resource = resource, .alternatives = {ask}});
    }
  }
  return requests;
}

constexpr const char* quota_fix =
    "Delete pods or claims that are no longer needed, ask for fewer devices, or have an "
    "administrator raise the quota.";

std::size_t wanted_pods(const Json& workload) {
  const auto& spec = member(workload, "spec");
  const auto& status = member(workload, "status");
  const auto kind = text_of(workload, "kind");
  auto wanted = int_of(spec, "replicas").value_or(1);
  if (kind == "DaemonSet") wanted = int_of(status, "desiredNumberScheduled").value_or(0);
  if (kind == "Job") {
    wanted = int_of(spec, "parallelism").value_or(1);
    if (const auto completions = int_of(spec, "completions"))
      wanted = std::min(wanted, *completions - int_of(status, "succeeded").value_or(0));
    if (is_condition_true(workload, "Complete") || is_condition_true(workload, "Failed"))
      wanted = 0;
  }
  return static_cast<std::size_t>(std::max<std::int64_t>(wanted, 0));
}

/// Whether the Event is about the workload, or about one that would make a pod of that name.
bool is_about_creator(const Event& event, const Facts& facts) {
  const auto& name = facts.name.name;
  const auto kind = text_of(facts.workload, "kind");
  if (kind.empty()) return event.name == name || name.starts_with(event.name + "-");
  if (kind != "Deployment") return event.kind == kind && event.name == name;
  // Its ReplicaSets have its name and a hash.
  const auto hash = core::between(event.name, name + "-", "");
  return event.kind == "ReplicaSet" && hash && hash->find('-') == std::string::npos;
}

/// Empty if no controller has reported one.
std::string creation_failure(const Facts& facts) {
  auto events = facts.failed_creates;
  std::erase_if(events, [&](const Event& event) { return !is_about_creator(event, facts); });
  if (const auto* event = latest(events, "FailedCreate"))
    return fmt::format("The {} {} reports: {}", event->kind, event->name, citation(event->message));
  // The condition outlasts the Events.
  if (!is_condition_true(facts.workload, "ReplicaFailure")) return "";
  return "Its condition ReplicaFailure says: " +
         citation(text_of(condition_of(facts.workload, "ReplicaFailure"), "message"));
}

}  // namespace

Findings unmade_claims(const std::vector<ClaimView>& claims, const Demand& demand,
                       const Facts& facts) {
  Charges charges;
  std::vector<std::string> origins;
  std::set<std::string> entries;
  for (const auto& view : claims) {
    const bool may_exist =
        !view.entry.claim_name.empty() && !facts.claims.contains(view.entry.claim_name);
    if (view.claim != nullptr || view.entry.template_name.empty() || may_exist) continue;
    // That the template is missing is a finding of its own.
    if (view.claim_template == nullptr && facts.templates.contains(view.entry.template_name))
      continue;
    add_once(origins, view.origin());
    entries.insert(view.entry.name);
  }
  bool for_all = false;
  bool admin = false;
  auto requests = unmade_limits(demand, facts);
  std::ranges::copy_if(demand.requests, std::back_inserter(requests),
                       [&](const Request& request) { return entries.contains(request.claim); });
  for (const auto& request : requests) {
    charge_request(charges, request, facts);
    for_all |= std::ranges::any_of(request.alternatives, &Ask::all);
    admin |= std::ranges::any_of(request.alternatives, &Ask::admin);
  }
  charges[claim_count_key] = std::max<std::int64_t>(std::ssize(entries), 1);
  if (origins.empty() && charges.size() == 1) return {};

  Finding finding{"quota", "A quota keeps the pod's ResourceClaim from being created.",
                  exceeded(charges, facts, false), quota_fix};
  if (finding.details.empty()) finding.details = policy_refusals(requests, charges, facts);
  const auto* event = latest(facts.events, "FailedResourceClaimCreation");
  if (finding.details.empty()) {
    if (origins.empty()) return {};
    finding = {"claim-not-created",
               fmt::format("No ResourceClaim has been created from {}.", some_of(origins)),
               {},
               event == nullptr
                   ? "The controller manager creates it within seconds. If it does not, "
                     "check that it runs, with DRA turned on."
                   : "Correct what the Event names."};
    if (auto text = device_quotas_text(facts); !text.empty())
      finding.details.push_back(std::move(text));
    if (admin)
      finding.fix +=
          " Admin access needs the namespace's label resource.kubernetes.io/admin-access=true.";
  } else if (for_all) {
    finding.fix += " A quota counts allocationMode All as 32 devices, so ask for a count instead.";
  }
  if (event != nullptr) finding.details.push_back("The Event says: " + citation(event->message));
  return {finding};
}

Finding doubted_for_quotas(Finding finding, const Demand& demand, const Facts& facts) {
  const bool may_need_claim = std::ranges::any_of(demand.limits, [&](const auto& limit) {
    return !facts.classes || !class_serving(limit.first, facts).empty();
  });
  auto text = device_quotas_text(facts);
  if (!may_need_claim || text.empty() || !lacks_claim_for_limits(facts)) return finding;
  if (finding.cause == "not-devices") {
    finding = {
        "unknown",
        "The devices are free, but the scheduler has created no ResourceClaim for the pod's limit.",
        {},
        "See what the scheduler says. If the claim is forbidden, ask for fewer devices, or have an "
        "administrator raise the quota. If it names something else, such as CPU, devices are not "
        "the cause."};
  }
  finding.details.push_back(std::move(text));
  return finding;
}

Findings unmade_pods(const Facts& facts) {
  const auto& spec = member(facts.workload, "spec");
  if (bool_of(spec, "suspend")) {
    return {{"suspended",
             "The Job is suspended, so it creates no pods.",
             {},
             "If a queue such as Kueue's holds it, 'kubectl describe workload' says why. Otherwise "
             "set spec.suspend to false."}};
  }
  const bool exists = facts.workload.is_object();
  if (exists && facts.active_pods >= wanted_pods(facts.workload)) return {};
  const auto failure = creation_failure(facts);
  Charges charges;
  if (exists) charges = {{"pods", 1}, {"count/pods", 1}};
  for (const auto& [resource, count] : fleet::limits_of(member(spec, "template")))
    charges["requests." + resource] = count;
  Finding finding{"quota", "A quota keeps a pod from being created.",
                  exceeded(charges, facts, !failure.empty()), quota_fix};
  if (finding.details.empty()) {
    if (failure.empty()) return {};
    finding = {"pod-not-created",
               "The API server refuses to create a pod.",
               {},
               "Correct what the message names. The controller tries again by itself."};
  }
  if (!failure.empty()) finding.details.push_back(failure);
  return {finding};
}

}  // namespace polydra::controller::kubectl::why
