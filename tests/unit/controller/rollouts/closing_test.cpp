// When a node's agent has to keep its backend closed, by what the controller writes on the Node.
#include "unit/controller/rollouts/fake_fleet.hpp"

namespace polydra::controller {
namespace {

TEST_CASE("rollouts: a backend that keeps its devices open is closed around the installer") {
  FakeFleet fleet(1);
  fleet.spec.backend = "nvidia";
  fleet.spec.driver_name = "gpu.nvidia.com";
  auto& installer = fleet.declare(Part::driver, "550.163.01");
  auto& machine = fleet.machines.at('a');
  const auto state = [&] {
    const auto text = fleet.state();
    const auto driver = core::driver_being_replaced(parse_meta(machine.object).annotations);
    return driver.empty() ? text : text + " | closed " + driver;
  };
  const std::string open = "Progressing | Draining+cordon";
  const std::string closing = open + " | closed gpu.nvidia.com";
  const auto start_installer = [&] {
    fleet.wait(39);
    REQUIRE(state() == closing);
    fleet.wait(1);
    REQUIRE(state() == "Progressing | Installing+cordon | a:driver | closed gpu.nvidia.com");
  };

  SECTION("only while no pod holds a device, and until the verification") {
    fleet.wait(30);
    machine.busy = true;
    CHECK(state() == open);
    machine.busy = false;
    start_installer();
    fleet.end_job('a');
    CHECK(state() == "Progressing | Verifying+cordon | a:driver");
    fleet.report('a', "550.163.1");
    CHECK(state() == "Complete | UpToDate | a:driver");
  }
  SECTION("until a reboot that it needs") {
    installer.needs_reboot = true;
    start_installer();
    fleet.end_job('a');
    CHECK(state() == "Progressing | Rebooting+cordon | a:driver | closed gpu.nvidia.com");
    fleet.boot('a');
    CHECK(state() == "Progressing | Verifying+cordon | a:driver");
  }
  SECTION("also once the installer is overdue") {
    start_installer();
    fleet.wait(1801);
    CHECK(state() == "Halted | Failed+cordon | a:driver | closed gpu.nvidia.com");
  }
  SECTION("but not after a pause has cancelled it") {
    CHECK(state() == closing);
    fleet.spec.policy.paused = true;
    CHECK(state() == "Paused | Pending");
  }
}

}  // namespace
}  // namespace polydra::controller
