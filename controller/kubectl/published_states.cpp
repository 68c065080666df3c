#include "controller/kubectl/published_states.hpp"

namespace polydra::controller::kubectl {
namespace {

constexpr auto annotated_slices = resources::slices.with(
    "metadata{annotations{polydra.dev/devices}} spec{driver nodeName pool{generation}}",
    Resource::no_limit);

struct AnnotatedSlice {
  std::string node;
  std::string driver;
  std::int64_t generation = 0;
  std::vector<core::DeviceState> states;
};

std::optional<AnnotatedSlice> parse_annotated_slice(const Json& object) {
  const auto annotation = parse_meta(object).annotation(core::device_states_annotation);
  const auto& spec = member(object, "spec");
  if (annotation.empty() || text_of(spec, "nodeName").empty()) return std::nullopt;
  try {
    return AnnotatedSlice{text_of(spec, "nodeName"), text_of(spec, "driver"),
                          int_of(member(spec, "pool"), "generation").value_or(0),
                          core::parse_device_states(annotation)};
  } catch (const Error&) {
    return std::nullopt;  // One node's damaged annotation must not hide the others.
  }
}

}  // namespace

std::map<std::string, PublishedStates> list_published_states(Session& session,
                                                             const std::string& node) {
  if (!session.api().api_version(annotated_slices)) return {};
  const auto slices = session.api().list(annotated_slices, "",
                                         node.empty() ? "" : field_query("spec.nodeName=" + node),
                                         parse_annotated_slice);
  std::map<std::pair<std::string, std::string>, std::int64_t> latest;
  for (const auto& slice : slices) {
    auto& generation = latest[{slice.node, slice.driver}];
    generation = std::max(generation, slice.generation);
  }
  std::map<std::string, PublishedStates> by_node;
  for (const auto& slice : slices) {
    if (slice.generation < latest[{slice.node, slice.driver}]) continue;
    auto& states = by_node[slice.node][slice.driver];
    states.insert(states.end(), slice.states.begin(), slice.states.end());
  }
  return by_node;
}

}  // namespace polydra::controller::kubectl
