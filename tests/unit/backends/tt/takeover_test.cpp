#include "tt/takeover.hpp"

#include "unit/catch.hpp"

namespace polydra::tt {
namespace {

TEST_CASE("tt: held chips inherit the vendor's names, and displaced ones get the vacant names") {
  struct Case {
    const char* name;
    std::vector<OldDevice> held;
    std::map<int, int> numbers;
  };
  const auto chip = [](const char* name, int node) {
    return OldDevice{.name = name, .nodes = {node}};
  };
  for (const auto& one : std::vector<Case>{
           {"the same name", {chip("tt-1", 1)}, {{1, 1}}},
           {"a swap with a free chip", {chip("tt-2", 3)}, {{3, 2}, {2, 3}}},
           {"a swap of held chips", {chip("tt-2", 3), chip("tt-3", 2)}, {{3, 2}, {2, 3}}},
           {"a chain", {chip("tt-0", 1), chip("tt-1", 2)}, {{1, 0}, {2, 1}, {0, 2}}},
           {"one name for two nodes", {chip("tt-0", 1), chip("tt-0", 2)}, {{1, 0}, {0, 1}}},
           {"two names for one node", {chip("tt-0", 1), chip("tt-2", 1)}, {{1, 0}, {0, 1}}},
           {"a tray of one chip", {chip("tt-tray-1", 0)}, {}},
       }) {
    CAPTURE(one.name);
    CHECK(inherited_numbers({{"uid", one.held}}) == one.numbers);
  }
}

}  // namespace
}  // namespace polydra::tt
