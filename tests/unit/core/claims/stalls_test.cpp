// What keeps readers going, and names the cause, when the ledger's lock or its disk is stuck.
#include <latch>

#include "core/base/degradation.hpp"
#include "core/base/log.hpp"
#include "core/claims/store/ledger.hpp"
#include "unit/catch.hpp"
#include "unit/temporary_dir.hpp"

namespace polydra::core {
namespace {

using Catch::Matchers::StartsWith;

TEST_CASE_METHOD(TemporaryDir, "a ledger that another process has locked gives what it last knew") {
  const DriverFiles files(path, "driver");
  Ledger ledger(files, "boot");
  ledger.put({.claim = {"uid"}, .devices = {{"chip-0", "serial"}}});
  CHECK_FALSE(ledger.stall(0s));

  auto frozen_agent = FileLock::try_take(files.ledger_lock());
  CHECK(ledger.all_or_cached().size() == 1);
  const auto stall = ledger.stall(0s).value();
  CHECK_THAT(stall.cause, StartsWith("the claim ledger is locked: another process holds"));
  CHECK_FALSE(stall.restart_helps);

  frozen_agent.reset();
  CHECK_FALSE(ledger.empty());
  CHECK_FALSE(ledger.stall());
}

TEST_CASE_METHOD(TemporaryDir, "a release whose caller has been refused is not made") {
  Ledger ledger({path, "driver"}, "boot");
  ledger.put({.claim = {"uid"}, .devices = {{"chip-0", "serial"}}});
  CHECK_THROWS_AS(ledger.mark_released("uid", Clock::now()), Error);
  CHECK(ledger.find("uid").value().phase != Phase::released);
}

TEST_CASE_METHOD(TemporaryDir,
                 "a lock that no disk and no other process explains is our own fault") {
  LedgerLock lock(path / "lock");
  const std::lock_guard held(lock);
  CHECK_FALSE(lock.stall(1h));
  CHECK_THAT(lock.stall(0s).value().cause, StartsWith("the claim ledger is locked by a thread"));
}

TEST_CASE("the oldest wait for the disk is the one that is named") {
  const std::string first = "/first";
  const std::string second = "/second";
  CHECK_FALSE(DiskWait::stalled(0s));
  const DiskWait syncing("sync", first);
  const DiskWait writing("write", second);
  CHECK_FALSE(DiskWait::stalled(1h));
  CHECK_THAT(DiskWait::stalled(0s).value(),
             StartsWith("the disk is stalled: an attempt to sync /first"));
}

TEST_CASE("requests for a job that is stuck wait for no one, and cause one more run") {
  std::latch started(1);
  std::latch released(1);
  int runs = 0;
  BackgroundJob job([&] {
    if (++runs == 1) started.count_down();
    released.wait();
  });
  job.request();
  started.wait();
  for (int i = 0; i < 3; ++i) job.run(1ms);
  released.count_down();
  job.finish();
  CHECK(runs == 2);
}

TEST_CASE("a degradation is listed for as long as its step fails") {
  log::set_level(log::Level::error);
  Degradation labels("labels");
  bool fails = true;
  auto step = labels.while_failing("no labels", [&](const std::stop_token&) {
    if (fails) throw Error("the disk is full");
    return never;
  });
  CHECK(step({}) != never);
  CHECK(Degradation::all() == std::vector<std::string>{"no labels: the disk is full"});
  fails = false;
  CHECK(step({}) == never);
  CHECK(Degradation::all().empty());
}

}  // namespace
}  // namespace polydra::core
