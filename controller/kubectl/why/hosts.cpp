#include "controller/kubectl/why/hosts.hpp"

namespace polydra::controller::kubectl::why {
namespace {

void set_bar(Host& host, const NodeSelection& selection,
             const std::vector<DeviceToleration>& tolerations) {
  if (host.node == nullptr) return;
  if (!selection.selects(host.node->meta)) {
    host.bar = Bar::not_selected;
    return;
  }
  if (host.node->cordoned &&
      repels({"node.kubernetes.io/unschedulable", "", "NoSchedule"}, tolerations)) {
    host.bar = Bar::cordoned;
    return;
  }
  for (const auto& taint : host.node->taints) {
    if (!repels(taint, tolerations)) continue;
    const bool is_down = taint.key == "node.kubernetes.io/not-ready" ||
                         taint.key == "node.kubernetes.io/unreachable";
    host.bar = is_down ? Bar::not_ready : Bar::tainted;
    host.taint = fleet::taint_text(taint);
    if (is_down) return;
  }
}

std::size_t count_in(const fleet::Counts& counts, const std::string& resource) {
  const auto* count = entry_of(counts, resource);
  return count != nullptr ? static_cast<std::size_t>(std::max<std::int64_t>(*count, 0)) : 0;
}

NodeFit plugin_fit(const fleet::FleetNode& node, const std::string& resource, std::size_t needed,
                   const Facts& facts) {
  std::size_t used = 0;
  if (const auto* users =
          facts.limit_users ? entry_of(*facts.limit_users, node.meta.name) : nullptr) {
    for (const auto& user : *users) used += count_in(user.limits, resource);
  }
  const auto total = count_in(node.capacity, resource);
  const auto usable = count_in(node.allocatable, resource);
  NodeFit fit{.resource = resource, .free = usable - std::min(usable, used), .needed = needed};
  if (total < needed) {
    fit.fit = Fit::too_few;
  } else if (fit.free < needed) {
    fit.fit = usable < needed || used + needed <= total ? Fit::out_of_service : Fit::exhausted;
  }
  return fit;
}

}  // namespace

std::vector<Host> hosts_for(const Demand& demand, const Facts& facts) {
  std::map<std::string, Host> by_name;
  if (facts.nodes) {
    for (const auto& [name, node] : *facts.nodes) by_name.emplace(name, Host{name, &node});
  }
  const std::vector<Pool> none;
  std::vector<const Pool*> networked;
  for (const auto& pool : facts.pools ? *facts.pools : none) {
    if (pool.node.empty()) {
      networked.push_back(&pool);
    } else if (!facts.nodes || by_name.contains(pool.node)) {
      by_name.try_emplace(pool.node, Host{pool.node}).first->second.pools.push_back(&pool);
    }
  }
  const auto& spec = member(facts.pod, "spec");
  const auto selection = NodeSelection::parse(spec);
  std::vector<DeviceToleration> tolerations;
  for (const auto& json : items_of(spec, "tolerations"))
    tolerations.push_back(parse_toleration(json));

  std::vector<Host> hosts;
  for (auto& [name, host] : by_name) {
    const Meta named{{"", name}};
    const auto& meta = host.node != nullptr ? host.node->meta : named;
    if (!std::ranges::all_of(demand.pins, [&](const Pin& pin) { return pin.nodes.selects(meta); }))
      continue;
    std::ranges::copy_if(networked, std::back_inserter(host.pools),
                         [&](const Pool* pool) { return pool->reach.selects(meta); });
    set_bar(host, selection, tolerations);
    hosts.push_back(std::move(host));
  }
  return hosts;
}

bool is_from_plugins(const std::string& resource, const Facts& facts) {
  return facts.nodes && std::ranges::any_of(*facts.nodes, [&](const auto& entry) {
           return count_in(entry.second.capacity, resource) > 0;
         });
}

NodeFit fit_on_host(const Host& host, const Demand& demand, const Facts& facts,
                    fleet::SelectorMemo& memo) {
  const auto by_plugin = [&](const std::string& resource) {
    return host.node != nullptr && count_in(host.node->capacity, resource) > 0;
  };
  std::vector<const Request*> requests;
  for (const auto& request : demand.requests) {
    if (!by_plugin(request.resource)) requests.push_back(&request);
  }
  auto worst = fit_on_node(requests, demand.constraints, host.pools, memo);
  for (const auto& [resource, count] : demand.limits) {
    NodeFit fit{.resource = resource};
    if (by_plugin(resource)) {
      fit = plugin_fit(*host.node, resource, static_cast<std::size_t>(count), facts);
    } else if (std::ranges::count(requests, resource, &Request::resource) == 0) {
      fit.fit = Fit::no_match;
    } else if (facts.release == 34 && host.node != nullptr &&
               host.node->allocatable.contains(resource)) {
      fit.fit = Fit::hidden;
    }
    if (fit.fit > worst.fit || (fit.fit == worst.fit && requests.empty())) worst = std::move(fit);
  }
  return worst;
}

}  // namespace polydra::controller::kubectl::why
