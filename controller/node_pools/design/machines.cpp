#include "controller/node_pools/design/machines.hpp"

#include <array>
#include <bit>

#include "controller/cel/intent.hpp"
#include "controller/objects/tpu_topology.hpp"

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
    return std::ranges::count(listed, name) > 0 || matcher_.matches(request, member(specs(), name));
  }

  bool serves(const std::string& resource) {
    if (const auto name = core::between(resource, "deviceclass.resource.kubernetes.io/", ""))
      return has(*name);
    const auto& all = specs().get_ref<const Json::object_t&>();
    return std::ranges::any_of(all, [&](const auto& one) {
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
      if (std::ranges::find(sums, sum) == sums.end()) sums.push_back(sum);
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

struct Series {
  std::string_view accelerator;
  std::string_view machine;
  std::size_t axes;
  std::int64_t most_chips;
  /// The chips of each host that is a slice by itself. Larger slices are made of hosts of four.
  std::array<std::int64_t, 3> lone_hosts;
  /// Placed by a workload policy, and a claim may take a part of any host.
  bool is_tpu7 = false;
};

constexpr std::int64_t chips_of_a_shared_host = 4;

constexpr std::array<Series, 10> all_series{{
    {"tpu-v3-device", "ct3-hightpu", 2, 4, {4}},
    {"tpu-v3-slice", "ct3p-hightpu", 2, 1024, {}},
    {"tpu-v4-lite-device", "ct4l-hightpu", 2, 4, {4}},
    {"tpu-v4-podslice", "ct4p-hightpu", 3, 4096, {4}},
    {"tpu-v5-lite-device", "ct5l-hightpu", 2, 8, {1, 4, 8}},
    {"tpu-v5-lite-podslice", "ct5lp-hightpu", 2, 256, {1, 4, 8}},
    {"tpu-v5p-slice", "ct5p-hightpu", 3, 8960, {4}},
    {"tpu-v6e-slice", "ct6e-standard", 2, 256, {1, 4, 8}},
    {"tpu7", "tpu7-standard", 3, 256, {1, 4}, true},
    {"tpu7x", "tpu7x-standard", 3, 9216, {1, 4}, true},
}};

const Series& series_of(const std::string& accelerator) {
  std::vector<std::string> known;
  for (const auto& series : all_series) {
    if (series.accelerator == accelerator) return series;
    known.emplace_back(series.accelerator);
  }
  throw Error("the accelerator {} is not one of {}", quote(accelerator), join(known));
}

std::int64_t chips_in(const std::string& topology, const Series& series) {
  const auto refusal = [&](const std::string& why) {
    return Error("the topology {} does not suit {}: {}", quote(topology), series.accelerator, why);
  };
  const auto parsed = TpuTopology::parse(topology);
  if (!parsed || parsed->axes.size() != series.axes)
    throw refusal(series.axes == 2 ? "it must be like 2x4" : "it must be like 2x2x4");
  if (parsed->chips > series.most_chips)
    throw refusal(fmt::format("a slice has at most {} chips", series.most_chips));
  if (series.axes == 2 && !std::has_single_bit(static_cast<std::uint64_t>(parsed->chips)))
    throw refusal("each axis must be a power of two");
  const auto is_even = [](std::int64_t length) { return length % 2 == 0; };
  if (parsed->chips > 1 && std::ranges::count_if(parsed->axes, is_even) < 2)
    throw refusal("it cannot be made of hosts of 2x2 chips");
  return parsed->chips;
}

/// Largest first.
std::vector<std::int64_t> host_sizes(const Series& series, std::int64_t chips) {
  std::vector<std::int64_t> sizes;
  if (std::ranges::count(series.lone_hosts, chips) > 0) sizes.push_back(chips);
  if (chips > chips_of_a_shared_host && !series.accelerator.ends_with("-device"))
    sizes.push_back(chips_of_a_shared_host);
  return sizes;
}

bool can_share(const Series& series, std::int64_t slice, std::int64_t host, std::int64_t wanted) {
  return host % wanted == 0 && (host == slice || series.is_tpu7);
}

std::int64_t host_size(const Series& series, std::int64_t slice, const std::string& topology,
                       const ChipRequest& wanted, std::int64_t pods_at_once) {
  auto sizes = host_sizes(series, slice);
  if (sizes.empty()) throw Error("{} has no slice of {}", series.accelerator, topology);
  if (sizes.size() == 2 && pods_at_once == slice / sizes[1]) std::swap(sizes[0], sizes[1]);
  for (const auto& choice : wanted.choices) {
    for (const auto size : sizes) {
      if (choice.all ? size >= choice.count : size == choice.count) return size;
    }
    for (const auto size : sizes) {
      if (wanted.through_dra && can_share(series, slice, size, choice.count)) return size;
    }
  }
  throw Error("the pod asks for {} TPU chips, but a host of a {} slice of {} has {}{}",
              wanted.choices.at(0).count, topology, series.accelerator, sizes[0],
              sizes.size() == 2 ? fmt::format(" or {}", sizes[1]) : "");
}

}  // namespace

ChipRequest chip_request_of(const WaitingPod& pod, const Lookup& lookup,
                            const NodePoolSettings& settings) {
  if (const auto count = amount_of(pod, settings.extended_resource); count > 0)
    return {.choices = {Chips{count}}};
  TpuClasses classes(lookup, settings);
  ChipRequest wanted{.through_dra = true};
  for (const auto& [name, amount] : pod.resources) {
    if (amount != 0 && classes.serves(name))
      wanted.choices = sums_of(wanted.choices, {Chips{amount_of(pod, name)}});
  }
  for (const auto& claim : pod.claims) {
    for (const auto& request : requests_of(claim, lookup))
      wanted.choices = sums_of(wanted.choices, choices_in(request, classes));
  }
  return wanted;
}

Machines machines_for(const std::string& accelerator, const std::string& topology,
                      const ChipRequest& wanted, std::int64_t pods_at_once) {
  const auto& series = series_of(accelerator);
  const auto chips = chips_in(topology, series);
  const auto per_host = host_size(series, chips, topology, wanted, pods_at_once);
  Machines machines{fmt::format("{}-{}t", series.machine, per_host), chips / per_host};
  // GKE refuses a topology for a slice of one host.
  if (machines.count == 1) return machines;
  if (series.is_tpu7) {
    machines.placement.policy = usual_policy(topology);
  } else {
    machines.placement.topology = topology;
  }
  return machines;
}

}  // namespace polydra::controller::pools
