#include "core/agent/suspension.hpp"

#include "unit/catch.hpp"
#include "unit/temporary_dir.hpp"

namespace polydra::core {
namespace {

struct SuspensionScene {
  SuspensionScene() { plug("0000:00:00.0", "0x8086"); }

  void plug(const std::string& address, const std::string& vendor) const {
    replace_file(bus / address / "vendor", vendor + "\n", Sync::no);
  }
  /// Whether the process may end with a scan that comes this long after the last.
  bool may_end_after(Duration time) {
    now += time;
    suspension.begin_scan();
    return suspension.end_scan(outcome, now) <= now;
  }

  TemporaryDir dir;
  fs::path bus = dir.path / "sys/bus/pci/devices";
  int wakes = 0;
  PathWatcher watcher{[](const auto&) {}};
  Suspension suspension{dir.path, watcher, [this] { ++wakes; }};
  ScanOutcome outcome{.awaited = {{0x1234, 0x5678}, {{dir.path / "dev", false}}}};
  TimePoint now = Clock::now();
};

TEST_CASE_METHOD(SuspensionScene, "a backend keeps its process while it may have work") {
  SECTION("it names no vendor") { outcome.awaited.pci_vendors.clear(); }
  SECTION("it has a device") { outcome.found_devices = true; }
  SECTION("it has a problem") { outcome.problems = {"no driver"}; }
  SECTION("its host cannot notice hot-plug") { outcome.degradations = {"no uevents"}; }
  SECTION("one of its vendors is on the bus") { plug("0000:01:00.0", "0x5678"); }
  SECTION("a function does not answer") { plug("0000:01:00.0", "0xffff"); }
  SECTION("a function cannot be read") { plug("0000:01:00.0", ""); }
  SECTION("the bus cannot be read") { fs::remove_all(bus); }
  CHECK_FALSE(may_end_after(1min));
  CHECK_FALSE(may_end_after(1min));
}

TEST_CASE_METHOD(SuspensionScene, "a backend is suspended until its vendor is on the bus") {
  SECTION("beside other vendors") {}
  SECTION("on an empty bus") { fs::remove_all(bus / "0000:00:00.0"); }
  CHECK_FALSE(may_end_after(1min));
  CHECK(may_end_after(1min));
  plug("0000:01:00.0", "0x15b3");
  CHECK_FALSE(suspension.is_disturbed());

  // A function's vendor cannot change, so it is read again only when the function is replaced.
  plug("0000:01:00.0", "0x1234");
  CHECK_FALSE(suspension.is_disturbed());
  fs::rename(bus / "0000:01:00.0", dir.path / "unplugged");
  plug("0000:01:00.0", "0x1234");
  CHECK(suspension.is_disturbed());
}

TEST_CASE_METHOD(SuspensionScene, "a backend that is resumed often keeps its process longer") {
  CHECK_FALSE(may_end_after(1min));
  for (int times = 0; times < 100; ++times) suspension.resume();
  CHECK_FALSE(may_end_after(1s));
  CHECK_FALSE(may_end_after(9min));
  CHECK(may_end_after(1min));
}

TEST_CASE_METHOD(SuspensionScene, "no change to a watched path is missed around a suspension") {
  CHECK_FALSE(may_end_after(1min));
  outcome.awaited.paths[dir.path / "run"] = false;
  CHECK_FALSE(may_end_after(1min));

  now += 1min;
  suspension.begin_scan();
  make_directories(dir.path / "run");
  watcher.wait();
  CHECK(suspension.end_scan(outcome, now) <= now);
  CHECK(wakes == 1);
  CHECK(suspension.is_disturbed());

  CHECK_FALSE(may_end_after(1min));
  CHECK_FALSE(may_end_after(10ms));
  CHECK(may_end_after(1min));
  CHECK_FALSE(suspension.is_disturbed());
}

}  // namespace
}  // namespace polydra::core
