#include "controller/tpu_limits/conversion.hpp"

#include <algorithm>
#include <numeric>

#include "controller/node_pools/design/keys.hpp"
#include "controller/objects/node.hpp"
#include "controller/objects/tpu_topology.hpp"

namespace polydra::controller::tpu_limits {
namespace {

constexpr const char* slice_topology_annotation = "cloud.google.com/gke-tpu-slice-topology";

using Role = rank_injection::Container::Role;

constexpr std::int64_t largest_host = 8;

struct ContainerLimit {
  std::string name;
  std::int64_t chips = 0;
  /// When it starts. Main containers start together, after all others.
  std::size_t turn = 0;
  bool is_init = false;
};

std::vector<ContainerLimit> limits_by_container(const rank_injection::Pod& pod,
                                                const std::string& resource) {
  std::vector<ContainerLimit> limits;
  for (std::size_t i = 0; i < pod.containers.size(); ++i) {
    const auto& container = pod.containers[i];
    const auto chips = container.amount_of(resource);
    if (chips == 0) continue;
    if (chips != 1 && chips != 2 && chips != 4 && chips != largest_host) {
      throw Refusal(
          "the container {} asks for {}: {}, which no TPU host can give; chips work together only "
          "in blocks of 1, 2, 4 or 8",
          quote(container.name), resource, chips);
    }
    limits.push_back({container.name, chips,
                      container.role == Role::main ? pod.containers.size() : i,
                      container.role == Role::init});
  }
  // Smaller init containers first, so that their blocks can become parts of the larger ones'.
  std::ranges::stable_sort(
      limits, {}, [](const ContainerLimit& limit) { return limit.is_init ? limit.chips : 0; });
  return limits;
}

class Planner {
 public:
  void add(const ContainerLimit& limit) {
    const auto reused = limit.is_init ? block_to_reuse(limit) : std::nullopt;
    layout_.containers[limit.name] = reused ? *reused : new_block(limit);
  }

  Layout take() { return std::move(layout_); }

 private:
  struct Use {
    /// Of the first container that keeps one of the block's chips for the rest of the pod's life.
    std::size_t taken_at = 0;
    bool is_part = false;
  };

  /// The smallest that is large enough, and still unused while the init container runs.
  [[nodiscard]] std::optional<std::size_t> block_to_reuse(const ContainerLimit& limit) const {
    std::optional<std::size_t> best;
    for (std::size_t i = 0; i < uses_.size(); ++i) {
      const auto chips = layout_.blocks[i].chips;
      if (uses_[i].taken_at > limit.turn && chips >= limit.chips &&
          (!best || chips < layout_.blocks[*best].chips)) {
        best = i;
      }
    }
    return best;
  }

  std::size_t new_block(const ContainerLimit& limit) {
    Block block{limit.chips};
    Use use{limit.is_init ? std::numeric_limits<std::size_t>::max() : limit.turn};
    auto lacking = limit.chips;
    // Largest first, so that powers of two fill the block without a gap.
    for (auto size = limit.is_init ? limit.chips / 2 : 0; size > 0; size /= 2) {
      for (std::size_t i = 0; i < uses_.size() && size <= lacking; ++i) {
        const auto& part = layout_.blocks[i];
        if (part.chips != size || uses_[i].is_part || uses_[i].taken_at < limit.turn) continue;
        block.requests.insert(block.requests.end(), part.requests.begin(), part.requests.end());
        use.taken_at = std::min(use.taken_at, uses_[i].taken_at);
        uses_[i].is_part = true;
        lacking -= size;
      }
    }
    block.owns_last_request = lacking > 0;
    if (block.owns_last_request) {
      block.requests.push_back(layout_.request_sizes.size());
      layout_.request_sizes.push_back(lacking);
    } else {
      layout_.warnings.push_back(fmt::format(
          "the init container {} gets its {} TPU chips, but the TPU_* variables of a later "
          "container: Kubernetes lets a driver set variables for a request, not for a container",
          quote(limit.name), limit.chips));
    }
    layout_.blocks.push_back(std::move(block));
    uses_.push_back(use);
    return uses_.size() - 1;
  }

  Layout layout_;
  /// One for each block.
  std::vector<Use> uses_;
};

Json names_of(const std::vector<std::size_t>& requests) {
  auto names = Json::array();
  for (const auto position : requests) names.push_back(request_name(position));
  return names;
}

// Google's own driver has the same name and lacks "divisible", which must be no error.
std::string selector_for(std::int64_t chips, const std::string& driver) {
  const auto* test = chips == 1 ? "(tpu.divisible || tpu.chipCount == 1)" : "tpu.chipCount == 8";
  return fmt::format(R"(cel.bind(tpu, device.attributes["{}"], has(tpu.divisible) && {}))", driver,
                     test);
}

constexpr const char* class_prefix = "deviceclass.resource.kubernetes.io/";
constexpr const char* gke_dra_label = "cloud.google.com/gke-tpu-dra-driver";

/// JSON Patch cannot add to a list or an object that is missing, so this then adds that instead.
class PatchWriter {
 public:
  PatchWriter(const Json& pod, Json& patch) : pod_(pod), patch_(patch) {}

  void append(const Json::json_pointer& list, const Json::array_t& items) {
    if (!has(list)) return add(list, items);
    for (const auto& item : items) add(list / "-", item);
  }

  void set(const Json::json_pointer& object, const std::string& key, const Json& value) {
    if (!has(object)) return add(object, {{key, value}});
    add(object / key, value);
  }

 private:
  [[nodiscard]] bool has(const Json::json_pointer& path) const {
    return pod_.contains(path) && !pod_.at(path).is_null();
  }

  void add(const Json::json_pointer& path, const Json& value) {
    patch_.push_back({{"op", "add"}, {"path", path.to_string()}, {"value", value}});
  }

  const Json& pod_;
  Json& patch_;
};

std::string limits_text(const rank_injection::Pod& pod, const std::string& resource) {
  std::vector<std::string> limits;
  for (const auto& container : pod.containers) {
    if (const auto amount = container.amount_of(resource); amount != 0)
      limits.push_back(fmt::format("{}={}", container.name, amount));
  }
  return join(limits, ",");
}

}  // namespace

Layout lay_out(const rank_injection::Pod& pod, const std::string& resource) {
  Planner planner;
  std::int64_t kept = 0;
  const auto refuse_above_largest_host = [&](std::int64_t total) {
    if (total <= largest_host) return;
    throw Refusal(
        "the pod's containers ask for more than {} of {} at once, which no TPU host can give; use "
        "one pod for each host",
        largest_host, resource);
  };
  for (const auto& limit : limits_by_container(pod, resource)) {
    refuse_above_largest_host(kept += limit.is_init ? 0 : limit.chips);
    planner.add(limit);
  }
  auto layout = planner.take();
  refuse_above_largest_host(std::reduce(layout.request_sizes.begin(), layout.request_sizes.end()));
  layout.slice_topology = pod.meta.annotation(slice_topology_annotation);
  if (!layout.slice_topology.empty() && !TpuTopology::parse(layout.slice_topology)) {
    throw Refusal("the pod's annotation {} is {}, but must be a shape such as 2x4",
                  slice_topology_annotation, quote(layout.slice_topology));
  }
  return layout;
}

std::string request_name(std::size_t position) { return fmt::format("chips-{}", position); }

Json claim_devices(const Layout& layout, const std::string& device_class,
                   const std::string& driver) {
  Json devices;
  for (std::size_t i = 0; i < layout.request_sizes.size(); ++i) {
    const Json exactly{{"deviceClassName", device_class}, {"count", layout.request_sizes[i]}};
    devices["requests"].push_back({{"name", request_name(i)}, {"exactly", exactly}});
  }
  for (const auto& block : layout.blocks) {
    if (block.chips == 2 || block.chips == 4) {
      devices["constraints"].push_back(
          {{"requests", names_of(block.requests)},
           {"matchAttribute", driver + (block.chips == 2 ? "/pair" : "/quad")}});
    } else {
      // One request is enough, since a pod's devices are all on one host.
      Json selector;
      selector["cel"]["expression"] = selector_for(block.chips, driver);
      devices["requests"][block.requests.back()]["exactly"]["selectors"].push_back(selector);
    }
    if (block.requests.size() < 2 || !block.owns_last_request) continue;
    Json config{{"requests", names_of({block.requests.back()})}};
    config["opaque"]["driver"] = driver;
    config["opaque"]["parameters"]["with_requests"] =
        names_of({block.requests.begin(), block.requests.end() - 1});
    devices["config"].push_back(std::move(config));
  }
  if (!layout.slice_topology.empty()) {
    devices["config"].push_back(
        {{"opaque",
          {{"driver", driver}, {"parameters", {{"slice_topology", layout.slice_topology}}}}}});
  }
  return devices;
}

std::optional<LimitClass> LimitClass::parse(const Json& object) {
  const auto meta = parse_meta(object);
  return LimitClass{{{"", meta.name}, meta.uid, {}, 0, meta.created},
                    text_of(member(object, "spec"), "extendedResourceName")};
}

std::optional<TpuNode> TpuNode::parse(const Json& object) {
  // Unlike what is allocatable, the capacity outlasts a restart of the plugin.
  const auto chips = text_of(member(member(object, "status"), "capacity"), tpu_resource);
  auto meta = parse_meta(object);
  TpuNode node{{{"", meta.name}}, !chips.empty() && chips != "0"};
  if (!node.has_device_plugin && meta.label(gke_dra_label) != "true") return std::nullopt;
  node.meta.labels = std::move(meta.labels);
  return node;
}

std::shared_ptr<const LimitClass> class_behind(const std::string& resource,
                                               const Objects<LimitClass>& classes) {
  // Of several, Kubernetes takes the newest, and then the first by name.
  std::shared_ptr<const LimitClass> chosen;
  for (const auto& [name, one] : classes) {
    const bool serves = one->extended_resource == resource || class_prefix + name == resource;
    if (serves && (!chosen || one->meta.created > chosen->meta.created)) chosen = one;
  }
  return chosen;
}

bool may_use_device_plugin(const Json& pod, const Objects<TpuNode>& nodes) {
  const auto selection = NodeSelection::parse(member(pod, "spec"));
  bool fits_dra_node = false;
  for (const auto& [name, node] : nodes) {
    if (!selection.selects(node->meta)) continue;
    if (node->has_device_plugin) return true;
    fits_dra_node = true;
  }
  // GKE makes or scales a pool for such a pod, and runs its own device plugin there.
  const auto labels = rank_injection::parse_pod(pod).node_labels;
  return !fits_dra_node && labels.contains(pools::keys::topology) &&
         !labels.contains(gke_dra_label);
}

std::vector<std::string> limits_in(const Json& pod, const std::string& driver) {
  const auto parsed = rank_injection::parse_pod(pod);
  std::vector<std::string> names{tpu_resource, class_prefix + driver};
  std::erase_if(names, [&](const auto& name) { return limits_text(parsed, name).empty(); });
  return names;
}

bool restores_limits(const Json& pod, const Json& before, const std::string& resource) {
  const auto old = rank_injection::parse_pod(before);
  return limits_text(old, resource).empty() &&
         limits_text(rank_injection::parse_pod(pod), resource) ==
             old.meta.annotation(limits_annotation);
}

Json removal_patch(const Json& pod, const std::string& resource) {
  auto patch = Json::array();
  for (const auto& container : rank_injection::parse_pod(pod).containers) {
    for (const auto* kind : {"limits", "requests"}) {
      const auto path = Json::json_pointer(container.path) / "resources" / kind / resource;
      if (pod.contains(path)) patch.push_back({{"op", "remove"}, {"path", path.to_string()}});
    }
  }
  return patch;
}

Json conversion_patch(const Json& pod, const std::string& resource, const Layout& layout,
                      const std::string& claim_template) {
  const auto parsed = rank_injection::parse_pod(pod);
  std::string claim = "polydra-tpu";
  for (int number = 2; parsed.claims.contains(claim); ++number)
    claim = fmt::format("polydra-tpu-{}", number);

  auto patch = removal_patch(pod, resource);
  PatchWriter writer(pod, patch);
  for (const auto& container : parsed.containers) {
    const auto block = layout.containers.find(container.name);
    if (block == layout.containers.end()) continue;
    Json::array_t uses;
    for (const auto position : layout.blocks[block->second].requests)
      uses.push_back({{"name", claim}, {"request", request_name(position)}});
    writer.append(Json::json_pointer(container.path + "/resources/claims"), uses);
  }
  const Json source{{"name", claim}, {"resourceClaimTemplateName", claim_template}};
  writer.append(Json::json_pointer("/spec/resourceClaims"), Json::array_t(1, source));
  writer.set(Json::json_pointer("/metadata/annotations"), limits_annotation,
             limits_text(parsed, resource));
  return patch;
}

}  // namespace polydra::controller::tpu_limits
