#include "core/claims/prepare/joined_requests.hpp"

#include "core/base/text.hpp"
#include "unit/catch.hpp"

namespace polydra::core {
namespace {

TextMap joins_in(const RequestsByContainer& containers) {
  TextMap joins;
  for (const auto& config : joining_configs(containers, "d"))
    joins[config.requests.at(0)] = join(config.parameters.value().at(with_requests_key).items, ",");
  return joins;
}

TEST_CASE("a request is joined to the fewest others that any container has it with") {
  CHECK(joins_in({{"a", {"r0"}}, {"b", {"r1"}}}).empty());
  CHECK(joins_in({{"init", {"r0", "r1"}}, {"a", {"r0"}}, {"b", {"r1"}}}).empty());
  CHECK(joins_in({{"init", {"r0", "r1"}}, {"main", {"r1"}}}) == TextMap{{"r0", "r1"}});
  CHECK(joins_in({{"big", {"r0", "r1", "r2"}}, {"small", {"r0", "r1"}}, {"main", {"r0"}}}) ==
        TextMap{{"r1", "r0"}, {"r2", "r0,r1"}});
}

TEST_CASE("a joined request is described with the others' devices, which keep their own edits") {
  const TextMap joined{{with_requests_key, "main,absent"}};
  const ClaimDevices holding{"uid",
                             {{.name = "b", .request = "rest", .parameters = joined},
                              {.name = "a", .request = "main"},
                              {.name = "c", .request = "rest", .parameters = joined},
                              {.name = "d", .request = "other"}}};
  const auto edits = edits_by_part(holding, [](const ClaimDevices& part) {
    ClaimEdits given;
    for (const auto& device : part.devices) {
      CHECK(device.parameters.empty());
      given.devices.push_back({.env = {{device.name, device.request}}});
      given.requests[device.request].env["all"] += device.name;
    }
    return given;
  });
  CHECK(edits.requests.at("rest").env.at("all") == "bac");
  CHECK(edits.requests.at("main").env.at("all") == "a");
  CHECK(edits.requests.at("other").env.at("all") == "d");
  for (std::size_t i = 0; i < holding.devices.size(); ++i)
    CHECK(edits.devices.at(i).env ==
          TextMap{{holding.devices[i].name, holding.devices[i].request}});
}

}  // namespace
}  // namespace polydra::core
