#include "controller/maintenance/pools.hpp"

namespace polydra::controller::maintenance {
namespace {

std::optional<SliceStates> parse_all_states(const Json& object) {
  const auto& spec = member(object, "spec");
  const auto& pool = member(spec, "pool");
  SliceStates slice{text_of(spec, "nodeName"), text_of(spec, "driver"),
                    int_of(pool, "generation").value_or(0),
                    int_of(pool, "resourceSliceCount").value_or(0)};
  if (slice.node.empty()) return std::nullopt;
  const auto annotation =
      text_of(member(member(object, "metadata"), "annotations"), core::device_states_annotation);
  if (annotation.empty()) return slice;
  try {
    slice.states = core::parse_device_states(annotation);
    slice.has_states = true;
  } catch (const Error&) {
    // The agent will write the annotation again. Until then its pool must not pass for whole.
    return std::nullopt;
  }
  return slice;
}

Pool pool_of(const std::vector<const SliceStates*>& slices) {
  const auto* newest = std::ranges::max(slices, {}, &SliceStates::generation);
  Pool pool{.driver = newest->driver, .has_states = false};
  std::int64_t count = 0;
  for (const auto* slice : slices) {
    if (slice->generation != newest->generation) continue;
    ++count;
    pool.has_states |= slice->has_states;
    pool.states.insert(pool.states.end(), slice->states.begin(), slice->states.end());
  }
  pool.is_whole = count == newest->slices_in_pool;
  return pool;
}

}  // namespace

Watched SliceStates::watched() {
  return {resources::slices.with(
              "metadata{annotations{polydra.dev/devices}} spec{driver nodeName pool}",
              Resource::no_limit),
          label_query("app.kubernetes.io/managed-by=polydra")};
}

std::optional<SliceStates> SliceStates::parse(const Json& object) {
  auto slice = parse_all_states(object);
  if (!slice) return std::nullopt;
  std::erase_if(slice->states, [](const DeviceState& state) {
    return state.health == "healthy" && !state.cordon;
  });
  slice->states.shrink_to_fit();
  // Unlike clear, this frees the memory.
  for (auto& state : slice->states) std::string().swap(state.unlisted);
  return slice;
}

const DeviceState* Pool::find(const std::string& device) const {
  const auto found = std::ranges::find(states, device, &DeviceState::name);
  return found == states.end() ? nullptr : &*found;
}

const core::Cordon* Pool::own_cordon(const std::string& device) const {
  const auto* state = find(device);
  if (state == nullptr) return nullptr;
  const auto& cordon = state->cordon;
  return cordon && cordon->device == device ? &*cordon : nullptr;
}

bool Pool::shows_cordon(const std::string& device, const std::vector<std::string>& covers) const {
  // An annotation that would be too large leaves out some partitions.
  const auto is_shown = [&](const std::string& name) {
    const auto* state = find(name);
    return state == nullptr ||
           (name == device ? own_cordon(name) != nullptr : state->cordon.has_value());
  };
  return is_known() && std::ranges::all_of(covers, is_shown);
}

const Pool* find_pool(const Pools& pools, const std::string& driver) {
  const auto found = std::ranges::find(pools, driver, &Pool::driver);
  return found == pools.end() ? nullptr : &*found;
}

std::map<std::string, Pools> pools_by_node(const Objects<SliceStates>& slices) {
  std::map<std::pair<std::string_view, std::string_view>, std::vector<const SliceStates*>> groups;
  for (const auto& entry : slices)
    groups[{entry.second->node, entry.second->driver}].push_back(entry.second.get());
  std::map<std::string, Pools> pools;
  for (const auto& group : groups) pools[group.second[0]->node].push_back(pool_of(group.second));
  return pools;
}

Pools read_pools(Api& api, const std::string& node_name) {
  const auto watched = SliceStates::watched();
  if (!api.api_version(watched.resource)) return {};
  Objects<SliceStates> slices;
  for (const auto& object : api.list(
           watched.resource, "", watched.query + "&" + field_query("spec.nodeName=" + node_name))) {
    if (auto slice = parse_all_states(object))
      slices[parse_meta(object).name] = std::make_shared<const SliceStates>(std::move(*slice));
  }
  return pools_by_node(slices)[node_name];
}

}  // namespace polydra::controller::maintenance
