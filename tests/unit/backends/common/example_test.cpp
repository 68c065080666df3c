// The SDK's C++ example in its host process, for what no agent of today would ask of it.
#include <cstdlib>
#include <fstream>

#include "core/backend/supervisor/backend.hpp"
#include "core/base/process.hpp"
#include "unit/catch.hpp"

namespace polydra::core {
namespace {

using Catch::Matchers::ContainsSubstring;

class WidgetMachine {
 public:
  explicit WidgetMachine(const Description& (Backend::*describe)())
      : backend(EXAMPLE_BACKEND, {.call = 30s, .prepare = 30s}, [] {}) {
    REQUIRE(::mkdtemp(root_.data()) != nullptr);
    output_of({{EXAMPLE_DIR "/simulate", root_}, {"PATH=/usr/bin:/bin"}}, after(30s), {});
    (backend.*describe)();
    backend.open({.backend_name = "widget", .host_root = root_, .state_dir = root_ + "/state"});
    scan = backend.scan({}).scan;
  }
  ~WidgetMachine() {
    backend.process().stop();
    std::error_code ignored;
    fs::remove_all(root_, ignored);
  }

  /// A file of the first chip.
  [[nodiscard]] fs::path file(const char* name) const {
    return fs::path(root_) / "sys/bus/pci/devices/0000:01:00.0" / name;
  }

  Backend backend;
  Scan scan;

 private:
  std::string root_ = fs::temp_directory_path() / "polydra-XXXXXX";
};

ClaimDevices widget_claim(const std::string& hardware_id, std::vector<std::string> held = {}) {
  return {.holder = "holder",
          .devices = {{.name = "any", .hardware_id = hardware_id, .request = "chips"}},
          .held = std::move(held)};
}

TEST_CASE("the example's counters allow exactly the sets of parts that are of one mode") {
  const WidgetMachine machine(&Backend::describe);
  constexpr unsigned parts = 7;
  REQUIRE(machine.scan.devices.size() == std::size_t{2} * parts);
  for (unsigned set = 1; set < 1U << parts; ++set) {
    std::set<std::string> modes;
    Amounts used;
    for (unsigned i = 0; i < parts; ++i) {
      if ((set >> i & 1) == 0) continue;
      modes.insert(machine.scan.devices[i].attributes.at("parts").text);
      for (const auto& [counter, amount] : machine.scan.devices[i].consumes)
        used[counter] += amount;
    }
    const bool fits = std::ranges::all_of(used, [&](const auto& use) {
      return use.second <= counter_total(machine.scan.counters, use.first);
    });
    CAPTURE(set);
    CHECK(fits == (modes.size() == 1));
  }
}

TEST_CASE("the example neither splits nor resets a chip of which a part is held") {
  WidgetMachine machine(&Backend::describe);
  const auto beside_a_holder = widget_claim("W1000-half-0", {"W1000-quarter-3"});
  CHECK_THROWS_WITH(machine.backend.prepare(beside_a_holder),
                    ContainsSubstring("would disturb widget-0-quarter-3"));
  CHECK_THROWS_WITH(machine.backend.reset(beside_a_holder),
                    ContainsSubstring("would disturb widget-0-quarter-3"));
  CHECK(read_file(machine.file("mode"), kib) == "1\n");
  CHECK(fs::is_empty(machine.file("reset")));
  // Only before prepare does it answer for a part that does not exist.
  auto claim = widget_claim("W1000-half-0");
  CHECK_THROWS_WITH(machine.backend.edits(claim), ContainsSubstring("does not exist"));
  claim.unprepared = true;
  CHECK(machine.backend.edits(claim).devices.at(0).nodes.size() == 1);
}

TEST_CASE("in a host of ABI 1.0 the example offers whole chips, and leaves a split one alone") {
  WidgetMachine machine(&Backend::describe_for_abi_1_0);
  CHECK(machine.backend.description().parameters.empty());
  REQUIRE(machine.scan.devices.size() == 2);
  auto claim = widget_claim("W1000");
  claim.unprepared = true;
  CHECK(machine.backend.edits(claim).requests.at("chips").env.at("WIDGET_PRIORITY") == "normal");
  machine.backend.prepare(claim);
  CHECK(read_file(machine.file("clear"), kib) == "0\n");

  // After a rollback, pods that a newer agent has prepared may still use the halves.
  std::ofstream(machine.file("mode")) << "2\n";
  CHECK_THROWS_WITH(machine.backend.edits(claim), ContainsSubstring("is not in mode 1"));
  machine.backend.unprepare(widget_claim("W1000-half-0"));
  CHECK(read_file(machine.file("mode"), kib) == "2\n");
}

}  // namespace
}  // namespace polydra::core
