#include "controller/node_pools/design/chips.hpp"

namespace polydra::controller::pools {
namespace {

// More than any host has. Sums stop here, which bounds the choices of a pod with many requests.
constexpr std::int64_t too_many_chips = 64;

class TpuClasses {
 public:
  TpuClasses(Lookup& lookup, const NodePoolSettings& settings)
      : lookup_(lookup), settings_(settings) {}

  bool has(const std::string& name) {
    const auto& listed = settings_.device_classes;
    if (std::count(listed.begin(), listed.end(), name) > 0) return true;
    return std::any_of(found().begin(), found().end(),
                       [&](const auto& one) { return one.first == name; });
  }

  bool serves(const std::string& resource) {
    if (const auto name = core::between(resource, "deviceclass.resource.kubernetes.io/", ""))
      return has(*name);
    return std::any_of(found().begin(), found().end(),
                       [&](const auto& one) { return one.second == resource; });
  }

 private:
  // CEL is not evaluated. A class is one of TPUs if it requires their driver in the usual words.
  static bool requires_the_driver(const Json& selector) {
    auto text = core::replaced(text_of(member(selector, "cel"), "expression"), '\'', '"');
    std::erase_if(text, [](char c) { return c == ' ' || c == '\n' || c == '\t'; });
    const auto at = std::min(text.find(R"(device.driver=="tpu.google.com")"),
                             text.find(R"("tpu.google.com"==device.driver)"));
    return at != std::string::npos && !text.substr(0, at).ends_with("!(");
  }

  /// Their extended resources, by their names.
  const TextMap& found() {
    if (found_) return *found_;
    TextMap classes;
    for (const auto& object : lookup_.device_classes()) {
      const auto name = parse_meta(object).name;
      const auto resource = text_of(member(object, "spec"), "extendedResourceName");
      const auto& selectors = items_of(member(object, "spec"), "selectors");
      const auto& listed = settings_.device_classes;
      if (resource == settings_.extended_resource ||
          std::count(listed.begin(), listed.end(), name) > 0 ||
          std::any_of(selectors.begin(), selectors.end(), requires_the_driver))
        classes[name] = resource;
    }
    return found_.emplace(std::move(classes));
  }

  Lookup& lookup_;
  const NodePoolSettings& settings_;
  std::optional<TextMap> found_;
};

Json::array_t requests_of(const WaitingPod& pod, const ClaimSource& source, Lookup& lookup) {
  const auto& resource = source.is_template ? resources::claim_templates : resources::claims;
  const auto object = lookup.find(resource, {pod.meta.namespace_name, source.name});
  if (!object) throw Error("the pod's {} {} was not found", resource.kind, quote(source.name));
  const auto& spec = member(*object, "spec");
  return items_of(member(source.is_template ? member(spec, "spec") : spec, "devices"), "requests");
}

// Alternatives of other classes are passed over, since the pod selects nodes that have TPUs.
std::vector<Chips> choices_in(const Json& request, TpuClasses& classes) {
  auto alternatives = items_of(request, "firstAvailable");
  // v1beta1 has no `exactly`.
  if (alternatives.empty())
    alternatives.push_back(request.contains("exactly") ? member(request, "exactly") : request);
  std::vector<Chips> choices;
  for (const auto& one : alternatives) {
    if (bool_of(one, "adminAccess") || !classes.has(text_of(one, "deviceClassName"))) continue;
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

ChipWish wish_of(const WaitingPod& pod, Lookup& lookup, const NodePoolSettings& settings) {
  if (const auto count = amount_of(pod, settings.extended_resource); count > 0)
    return {.choices = {Chips{count}}};
  TpuClasses classes(lookup, settings);
  ChipWish wish{.through_dra = true};
  for (const auto& [name, amount] : pod.resources) {
    if (amount != 0 && classes.serves(name))
      wish.choices = sums_of(wish.choices, {Chips{amount_of(pod, name)}});
  }
  for (const auto& source : pod.claims) {
    for (const auto& request : requests_of(pod, source, lookup))
      wish.choices = sums_of(wish.choices, choices_in(request, classes));
  }
  return wish;
}

}  // namespace polydra::controller::pools
