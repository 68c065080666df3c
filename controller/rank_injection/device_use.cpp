#include "controller/rank_injection/device_use.hpp"

#include "controller/cel/intent.hpp"
#include "controller/objects/tpu_topology.hpp"

namespace polydra::controller::rank_injection {
namespace {

// Bounds the look-ups that one pod can cause.
constexpr std::size_t max_lookups = 64;

class DeviceScan {
 public:
  DeviceScan(const Pod& pod, const DeviceKind& kind, const Lookup& lookup, Notes& notes)
      : pod_(pod), kind_(kind), lookup_(lookup), notes_(notes) {}

  DeviceUse run() {
    for (const auto& container : pod_.containers) {
      add_resource(container);
      if (kind_.driver.empty()) continue;
      for (const auto& claim : container.claims) add_claim(container, claim);
    }
    std::int64_t chips = 0;
    for (const auto& count : counts_)
      chips += std::clamp<std::int64_t>(count.second, 0, TpuTopology::too_many_chips);
    if (chips > 0 && countable_) use_.chips = chips;
    return std::move(use_);
  }

 private:
  const Json& find(const Resource& resource, const std::string& name) {
    const auto [entry, is_new] = found_.try_emplace(fmt::format("{}/{}", resource.kind, name));
    if (found_.size() > max_lookups)
      throw Refusal("it has more claims and device classes than the limit of {}", max_lookups);
    if (is_new && !name.empty()) entry->second = lookup_.find(resource, name).value_or(Json());
    return entry->second;
  }

  void add_parameters(const Container& container, const Json& holder, const std::string& request) {
    auto& patterns = use_.containers[container.name];
    for (const auto& config : items_of(holder, "config")) {
      const auto requests = texts_of(config, "requests");
      const auto is_meant = [&](const std::string& name) {
        return name == request || name.starts_with(request + "/");
      };
      const auto& opaque = member(config, "opaque");
      if (text_of(opaque, "driver") != kind_.driver ||
          (!requests.empty() && std::ranges::none_of(requests, is_meant))) {
        continue;
      }
      const auto& parameters = member(opaque, "parameters");
      for (auto& pattern : texts_of(parameters, "omit_env")) patterns.push_back(std::move(pattern));
      if (auto topology = text_of(parameters, kind_.topology_parameter); !topology.empty())
        use_.topology = std::move(topology);
    }
  }

  void add_resource(const Container& container) {
    const auto amount = container.amount_of(kind_.resource);
    if (amount <= 0) return;
    // Under DRA, the class that is named after the driver usually stands behind the resource.
    add_parameters(container, member(find(resources::device_classes, kind_.driver), "spec"), "");
    if (container.role != Container::Role::init) counts_[container.path] = amount;
  }

  void add_claim(const Container& container, const Container::ClaimUse& claim) {
    const auto source = pod_.claims.find(claim.name);
    if (source == pod_.claims.end()) {
      throw Refusal("the container {} uses the claim {}, which spec.resourceClaims lacks",
                    quote(container.name), quote(claim.name));
    }
    const bool is_template = !source->second.template_name.empty();
    const auto& name = is_template ? source->second.template_name : source->second.claim_name;
    const auto& resource = is_template ? resources::template_requests : resources::claim_requests;
    const auto& object = find(resource, name);
    if (object.is_null()) {
      // A guess could give this pod variables that disagree with its peers'.
      if (!lookup_.is_file)
        throw Refusal("the {} {} does not exist; create it first", resource.kind, quote(name));
      notes_.push_back(fmt::format("the {} {} is not in the file, and is taken to ask for {}",
                                   resource.kind, quote(name), kind_.driver));
      use_.containers.try_emplace(container.name);
      countable_ = false;
      return;
    }
    const auto& devices = requested_devices(object, is_template);
    for (const auto& request : items_of(devices, "requests")) {
      if (claim.request.empty() || claim.request == text_of(request, "name"))
        add_request(container, claim, devices, request);
    }
  }

  void add_request(const Container& container, const Container::ClaimUse& claim,
                   const Json& devices, const Json& request) {
    const auto name = text_of(request, "name");
    const auto alternatives = alternatives_of(request);
    for (const auto& asked : alternatives) {
      const auto& device_class =
          member(find(resources::device_classes, text_of(asked, "deviceClassName")), "spec");
      if (bool_of(asked, "adminAccess") || !matcher_.matches(asked, device_class)) continue;

      add_parameters(container, device_class, name);
      add_parameters(container, devices, name);
      const bool is_certain = alternatives.size() == 1;
      for (const auto* holder : {&device_class, &asked}) {
        const auto expressions = cel::expressions_of(*holder);
        if (is_certain) use_.selectors.insert(expressions.begin(), expressions.end());
      }
      countable_ &= is_certain && text_of(asked, "allocationMode") != "All";
      counts_[claim.name + "/" + name] = int_of(asked, "count").value_or(1);
    }
  }

  const Pod& pod_;
  const DeviceKind& kind_;
  const Lookup& lookup_;
  Notes& notes_;
  DeviceUse use_;
  std::map<std::string, Json> found_;
  cel::DriverMatcher matcher_{kind_.driver, kind_.resource};
  /// By request, which containers may share.
  std::map<std::string, std::int64_t> counts_;
  bool countable_ = true;
};

}  // namespace

DeviceUse find_device_use(const Pod& pod, const DeviceKind& kind, const Lookup& lookup,
                          Notes& notes) {
  return DeviceScan(pod, kind, lookup, notes).run();
}

bool selects(const Pod& pod, const DeviceUse& use, const std::vector<std::string>& labels,
             const std::string& start) {
  return cel::asks_for_value({use.selectors.begin(), use.selectors.end()}, start) ||
         std::ranges::any_of(pod.node_labels, [&](const auto& label) {
           return label.second.starts_with(start) &&
                  (labels.empty() || std::ranges::count(labels, label.first) > 0);
         });
}

std::optional<std::int64_t> hosts_in_topology(const Pod& pod, const DeviceKind& kind,
                                              const DeviceUse& use) {
  std::vector<std::string> shapes{pod.meta.annotation(kind.topology_annotation), use.topology};
  for (const auto& label : kind.topology_labels) shapes.push_back(value_of(pod.node_labels, label));
  for (const auto& shape : shapes) {
    if (shape.empty()) continue;
    const auto topology = TpuTopology::parse(shape);
    if (!topology || topology->chips == TpuTopology::too_many_chips) return std::nullopt;
    auto each = use.chips;
    const auto& ambiguous = kind.ambiguous_topologies;
    if (!each && kind.chips_per_host && std::ranges::find(ambiguous, shape) == ambiguous.end()) {
      each = std::min(*kind.chips_per_host, topology->chips);
    }
    if (each && topology->chips % *each == 0) return topology->chips / *each;
  }
  return std::nullopt;
}

}  // namespace polydra::controller::rank_injection
