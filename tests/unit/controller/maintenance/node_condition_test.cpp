#include "controller/maintenance/node_condition.hpp"

#include "unit/catch.hpp"
#include "unit/controller/maintenance/states.hpp"

namespace polydra::controller::maintenance {
namespace {

std::string condition_text(std::vector<DeviceState> states) {
  const auto condition = condition_for({pool_with(std::move(states))}).value();
  return fmt::format("{} {} {}", condition.status, condition.reason, condition.message);
}

TEST_CASE("node condition: it names each unhealthy chip once") {
  CHECK_FALSE(condition_for({}));
  CHECK_FALSE(condition_for({{.driver = "old", .has_states = false}}));
  CHECK(condition_text({chip("a", "degraded"), by_person(chip("b", "healthy"))}) ==
        "False NoUnhealthyDevices No accelerator is unhealthy");
  CHECK(condition_text({chip("a"), over("part", {"a"}), by_person(chip("b")), over("lost", {})}) ==
        "True UnhealthyDevices Unhealthy: acme/a (not cordoned), acme/b (cordoned), acme/lost (not "
        "cordoned)");
  CHECK(condition_text({by_repair(chip("a")), excluded(chip("b"))}) ==
        "True UnhealthyDevicesCordoned Unhealthy: acme/a (cordoned), acme/b (excluded)");
  CHECK(condition_text(std::vector(40, chip("a"))).ends_with("(not cordoned), and 8 more"));
}

TEST_CASE("node condition: the cache keeps only what is wrong, of the newest generation") {
  Objects<SliceStates> slices;
  const auto add = [&](const char* name, int generation, const std::vector<DeviceState>& states) {
    Json slice{{"spec", {{"nodeName", "n"}, {"driver", "acme"}}}};
    slice["spec"]["pool"] = {{"generation", generation}, {"resourceSliceCount", 2}};
    if (!states.empty())
      slice["metadata"]["annotations"][core::device_states_annotation] = annotation_value(states);
    slices[name] = std::make_shared<const SliceStates>(SliceStates::parse(slice).value());
    return pools_by_node(slices).at("n").at(0);
  };
  add("counters", 1, {});
  const auto pool = add("devices", 1, {chip("a"), chip("b", "healthy")});
  CHECK(pool.is_known());
  CHECK(pool.states == std::vector{chip("a")});
  CHECK_FALSE(add("devices", 2, {chip("a", "healthy")}).is_known());
  CHECK(add("counters", 2, {}).is_known());
}

}  // namespace
}  // namespace polydra::controller::maintenance
