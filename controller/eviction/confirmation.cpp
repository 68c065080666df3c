#include "controller/eviction/confirmation.hpp"

namespace polydra::controller::eviction {
namespace {

template <class Object>
std::optional<Object> read_fresh(Api& api, const ObjectName& name) {
  const auto object = api.find(Object::watched().resource, name);
  return object ? Object::parse(*object) : std::nullopt;
}

/// All of them, since a newer generation in any one voids the others.
Objects<DeviceSlice> fresh_pool(Api& api, const Suspicion& suspicion) {
  const auto& device = suspicion.verdict.device;
  auto fields = "spec.driver=" + device.driver;
  if (suspicion.pool_node) fields += ",spec.nodeName=" + *suspicion.pool_node;
  const auto in_pool = [&](const Json& object) {
    auto slice = DeviceSlice::parse(object);
    return slice && slice->pool == device.pool
               ? std::optional(std::pair(parse_meta(object).name, std::move(*slice)))
               : std::nullopt;
  };
  Objects<DeviceSlice> slices;
  for (auto& [name, slice] : api.list(resources::slices, "", field_query(fields), in_pool))
    slices[name] = std::make_shared<const DeviceSlice>(std::move(slice));
  return slices;
}

Taints fresh_taints(Api& api, const Suspicion& suspicion) {
  const auto& suspected = suspicion.verdict.source.rule;
  if (!suspected) return {fresh_pool(api, suspicion), {}, {}};
  const auto rule = read_fresh<TaintRule>(api, suspected->meta);
  if (!rule) return {{}, {}, {}};
  Objects<ClassSelectors> classes;
  if (!rule->class_name.empty()) {
    if (auto found = read_fresh<ClassSelectors>(api, {"", rule->class_name}))
      classes[rule->class_name] = std::make_shared<const ClassSelectors>(std::move(*found));
  }
  const bool by_names_alone = rule->class_name.empty() && rule->selectors.empty();
  return {by_names_alone ? Objects<DeviceSlice>() : fresh_pool(api, suspicion),
          {{rule->meta.name, std::make_shared<const TaintRule>(*rule)}},
          std::move(classes)};
}

}  // namespace

std::optional<ExtendedPod> read_again(Api& api, const ExtendedPod& pod) {
  auto fresh = read_fresh<ExtendedPod>(api, pod.meta);
  const bool same = fresh && fresh->meta.uid == pod.meta.uid && fresh->claim_name == pod.claim_name;
  return same ? fresh : std::nullopt;
}

std::optional<Verdict> confirmed(Api& api, const Suspicion& suspicion) {
  const auto claim = read_fresh<AllocatedClaim>(api, suspicion.pod->claim());
  if (!claim) return std::nullopt;
  auto taints = fresh_taints(api, suspicion);
  auto verdict = verdict_on(*suspicion.pod, *claim, taints);
  return verdict && verdict->is_due() ? verdict : std::nullopt;
}

}  // namespace polydra::controller::eviction
