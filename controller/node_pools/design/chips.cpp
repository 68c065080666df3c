#include "controller/node_pools/design/chips.hpp"

#include "controller/cel/intent.hpp"

namespace polydra::controller::pools {
namespace {

// More than any host has. Sums stop here, which bounds the choices of a pod with many requests.
constexpr std::int64_t too_many_chips = 64;
constexpr const char* tpu_driver = "tpu.google.com";

class TpuClasses {
 public:
  TpuClasses(const Lookup& lookup, const NodePoolSettings& settings)
      : lookup_(lookup), settings_(settings) {}

  bool are_asked_for(const Json& request) {
    const auto name = text_of(request, "deviceClassName");
    const auto& listed = settings_.device_classes;
    return std::count(listed.begin(), listed.end(), name) > 0 ||
           matcher_.matches(request, member(specs(), name));
  }

  bool serves(const std::string& resource) {
    if (const auto name = core::between(resource, "deviceclass.resource.kubernetes.io/", ""))
      return has(*name);
    const auto& all = specs().get_ref<const Json::object_t&>();
    return std::any_of(all.begin(), all.end(), [&](const auto& one) {
      return text_of(one.second, "extendedResourceName") == resource && has(one.first);
    });
  }

 private:
  bool has(const std::string& name) { return are_asked_for({{"deviceClassName", name}}); }

  /// Of all classes, by their names.
  const Json& specs() {
    if (specs_.is_object()) return specs_;
    auto specs = Json::object();
    for (const auto& object : lookup_.device_classes())
      specs[parse_meta(object).name] = member(object, "spec");
    return specs_ = std::move(specs);
  }

  const Lookup& lookup_;
  const NodePoolSettings& settings_;
  cel::DriverMatcher matcher_{tpu_driver, settings_.extended_resource};
  Json specs_;
};

// The claim is preferred, since it outlives its template.
Json::array_t requests_of(const core::PodClaim& claim, const Lookup& lookup) {
  const bool is_template = claim.claim_name.empty();
  const auto& name = is_template ? claim.template_name : claim.claim_name;
  const auto& resource = is_template ? resources::template_requests : resources::claim_requests;
  const auto object = name.empty() ? std::nullopt : lookup.find(resource, name);
  if (!object) throw Error("the pod's {} {} was not found", resource.kind, quote(name));
  return items_of(requested_devices(*object, is_template), "requests");
}

// Alternatives of other classes are passed over, since the pod selects nodes that have TPUs.
std::vector<Chips> choices_in(const Json& request, TpuClasses& classes) {
  std::vector<Chips> choices;
  for (const auto& one : alternatives_of(request)) {
    if (bool_of(one, "adminAccess") || !classes.are_asked_for(one)) continue;
    const bool all = text_of(one, "allocationMode") == "All";
    const auto count = all || !one.contains("count") ? 1 : int_of(one, "count").value_or(0);
    if (count < 1) {
      throw Error("the count of the request {} must be a whole number above 0",
                  quote(text_of(request, "name")));
    }
    choices.push_back({std::min(count, too_many_chips), all});
  }
  return choices;
}

std::vector<Chips> sums_of(const std::vector<Chips>& some, const std::vector<Chips>& more) {
  if (some.empty() || more.empty()) return some.empty() ? more : some;
  std::vector<Chips> sums;
  for (const auto& first : some) {
    for (const auto& second : more) {
      const Chips sum{std::min(first.count + second.count, too_many_chips),
                      first.all || second.all};
      if (std::find(sums.begin(), sums.end(), sum) == sums.end()) sums.push_back(sum);
    }
  }
  return sums;
}

std::int64_t amount_of(const WaitingPod& pod, const std::string& resource) {
  const auto found = pod.resources.find(resource);
  if (found == pod.resources.end()) return 0;
  if (!found->second) throw Error("the pod's {} must be a whole number of chips", resource);
  return *found->second;
}

}  // namespace

ChipWish wish_of(const WaitingPod& pod, const Lookup& lookup, const NodePoolSettings& settings) {
  if (const auto count = amount_of(pod, settings.extended_resource); count > 0)
    return {.choices = {Chips{count}}};
  TpuClasses classes(lookup, settings);
  ChipWish wish{.through_dra = true};
  for (const auto& [name, amount] : pod.resources) {
    if (amount != 0 && classes.serves(name))
      wish.choices = sums_of(wish.choices, {Chips{amount_of(pod, name)}});
  }
  for (const auto& claim : pod.claims) {
    for (const auto& request : requests_of(claim, lookup))
      wish.choices = sums_of(wish.choices, choices_in(request, classes));
  }
  return wish;
}

}  // namespace polydra::controller::pools
