#include "controller/kubectl/why/demand.hpp"

#include "controller/cel/intent.hpp"
#include "controller/runtime/lookup.hpp"

namespace polydra::controller::kubectl::why {
namespace {

const Json no_json;

const Json* existing(const std::map<std::string, Json>& objects, const std::string& name) {
  const auto* object = entry_of(objects, name);
  return object != nullptr && object->is_object() ? object : nullptr;
}

Ask parse_ask(std::string name, const Json& json, const Facts& facts) {
  Ask ask{std::move(name), text_of(json, "deviceClassName")};
  if (const auto* named = facts.find_class(ask.class_name)) ask.selectors = named->selectors;
  ask.class_selectors = ask.selectors.size();
  std::ranges::move(cel::selectors_in(json), std::back_inserter(ask.selectors));
  ask.count =
      static_cast<std::size_t>(std::max<std::int64_t>(int_of(json, "count").value_or(1), 1));
  ask.all = text_of(json, "allocationMode") == "All";
  ask.admin = bool_of(json, "adminAccess");
  for (const auto& toleration : items_of(json, "tolerations"))
    ask.tolerations.push_back(parse_toleration(toleration));
  ask.capacity = fleet::amounts_of(member(json, "capacity"), "requests");
  return ask;
}

void add_claim(Demand& demand, const ClaimView& view, const Facts& facts) {
  for (const auto& json : items_of(view.devices(), "requests")) {
    auto& request = demand.requests.emplace_back(Request{view.entry.name, view.origin()});
    const bool has_subrequests = !items_of(json, "firstAvailable").empty();
    for (const auto& one : alternatives_of(json)) {
      request.alternatives.push_back(parse_ask(
          text_of(json, "name") + (has_subrequests ? "/" + text_of(one, "name") : ""), one, facts));
    }
  }
  for (const auto& json : items_of(view.devices(), "constraints")) {
    const bool distinct = json.contains("distinctAttribute");
    demand.constraints.push_back({view.entry.name, texts_of(json, "requests"),
                                  text_of(json, distinct ? "distinctAttribute" : "matchAttribute"),
                                  distinct});
  }
}

void add_limits(Demand& demand, const Json& pod, const Facts& facts) {
  const auto devices = core::read_pod_devices(pod);
  demand.limits = fleet::limits_of(pod);
  for (auto [resource, count] : demand.limits) {
    const auto class_name = class_serving(resource, facts);
    if (class_name.empty()) continue;
    // Kubernetes 1.34 gives init containers devices of their own.
    if (facts.release == 34) {
      count = 0;
      for (const auto& container : devices.containers) count += container.amount_of(resource);
    }
    const Json json{{"deviceClassName", class_name}, {"count", count}};
    demand.requests.push_back(
        {"", "the limit " + resource, resource, {parse_ask("", json, facts)}});
  }
}

std::string ask_text(const Ask& ask) {
  std::vector<std::string> amounts;
  for (const auto& [name, amount] : ask.capacity)
    amounts.push_back(fmt::format("{} {}", fleet::amount_text(amount), name));
  return fmt::format("{}{} of the class {}{}{}", ask.admin ? "admin access to " : "",
                     ask.all ? "all of a node's devices" : counted(ask.count, "device"),
                     ask.class_name,
                     ask.selectors.size() > ask.class_selectors ? ", chosen by a selector" : "",
                     amounts.empty() ? "" : ", with " + some_of(amounts));
}

}  // namespace

const Json& ClaimView::devices() const {
  if (claim != nullptr) return requested_devices(*claim, false);
  return claim_template != nullptr ? requested_devices(*claim_template, true) : no_json;
}

const Json& ClaimView::allocation() const {
  return claim != nullptr ? member(member(*claim, "status"), "allocation") : no_json;
}

std::string ClaimView::origin() const {
  return entry.template_name.empty() ? "the ResourceClaim " + entry.claim_name
                                     : "the ResourceClaimTemplate " + entry.template_name;
}

std::vector<ClaimView> claims_of(const Json& pod, const Facts& facts) {
  auto devices = core::read_pod_devices(pod);
  if (!devices.extended_claim.empty()) devices.claims.push_back({"", devices.extended_claim});
  std::vector<ClaimView> views;
  std::set<std::string> seen;
  for (const auto& entry : devices.claims) {
    if (!entry.claim_name.empty() && !seen.insert(entry.claim_name).second) continue;
    views.push_back({entry, existing(facts.claims, entry.claim_name),
                     existing(facts.templates, entry.template_name)});
  }
  return views;
}

bool Constraint::covers(const Request& request, const Ask& ask) const {
  return request.claim == claim &&
         (requests.empty() || std::ranges::any_of(requests, [&](const std::string& name) {
            return ask.name == name || ask.name.starts_with(name + "/");
          }));
}

std::string class_serving(const std::string& resource, const Facts& facts) {
  if (auto name = core::between(resource, fleet::class_resource_prefix, "")) return *name;
  if (!facts.classes) return "";
  // Of several, Kubernetes takes the newest, and then the first by name.
  const fleet::Classes::value_type* best = nullptr;
  for (const auto& entry : *facts.classes) {
    if (text_of(entry.second.spec, "extendedResourceName") == resource &&
        (best == nullptr || best->second.created < entry.second.created))
      best = &entry;
  }
  return best != nullptr ? best->first : "";
}

Demand demand_of(const Json& pod, const Facts& facts) {
  Demand demand;
  for (const auto& view : claims_of(pod, facts)) {
    // The scheduler makes the claim for a pod's limits anew at each attempt.
    if (view.entry.name.empty()) continue;
    demand.is_partial |= view.claim == nullptr && view.claim_template == nullptr;
    if (view.allocation().is_object()) {
      demand.pins.push_back({view.entry.claim_name,
                             fleet::parse_node_selector(member(view.allocation(), "nodeSelector")),
                             fleet::allocations_in(*view.claim)});
    } else {
      add_claim(demand, view, facts);
    }
  }
  add_limits(demand, pod, facts);
  return demand;
}

std::string request_text(const Request& request) {
  std::vector<std::string> texts;
  texts.reserve(request.alternatives.size());
  for (const auto& ask : request.alternatives) texts.push_back(ask_text(ask));
  return join(texts, ", or else ");
}

std::string constraint_text(const Constraint& constraint) {
  return (constraint.distinct ? "a different " : "the same ") + constraint.attribute;
}

std::string demand_text(const Demand& demand) {
  std::vector<std::string> parts;
  for (const auto& request : demand.requests) {
    if (!request.resource.empty()) continue;
    auto& part = parts.emplace_back(request_text(request));
    for (const auto& constraint : demand.constraints) {
      if (constraint.covers(request, request.alternatives.front()))
        part += ", each with " + constraint_text(constraint);
    }
  }
  for (const auto& [resource, count] : demand.limits)
    parts.push_back(fmt::format("the limit {}: {}", resource, count));
  return join(parts, "; and for ");
}

std::vector<std::string> drivers_for(const Json& request, const std::set<std::string>& candidates,
                                     const Facts& facts) {
  const auto class_name = text_of(request, "deviceClassName");
  const auto* named = facts.find_class(class_name);
  if (const auto* usual = built_in_class(class_name); named == nullptr && usual != nullptr)
    return {usual->driver};
  // Without the class's name, which the matcher would take for a driver's.
  const Json selectors{{"selectors", items_of(request, "selectors")}};
  std::vector<std::string> drivers;
  try {
    for (const auto& driver : candidates) {
      if (cel::DriverMatcher(driver, "")
              .matches(selectors, named != nullptr ? named->spec : no_json))
        drivers.push_back(driver);
    }
  } catch (const Error&) {
    return {};
  }
  return drivers;
}

}  // namespace polydra::controller::kubectl::why
