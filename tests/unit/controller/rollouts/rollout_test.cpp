#include "unit/controller/rollouts/transitions.hpp"

namespace polydra::controller {
namespace {

TEST_CASE("rollouts: approvals") {
  check_transitions({
      {"an approved node starts, and others wait", 2,
       [](F f) { f.spec.policy.auto_upgrade = false; },
       "AwaitingApproval | AwaitingApproval AwaitingApproval", [](F f) { f.approve('b'); },
       "Progressing | AwaitingApproval Installing+cordon | b:driver", "RolloutStarted"},
      {"an approval is used up by one version", 1,
       [](F f) {
         f.spec.policy.auto_upgrade = false;
         f.approve('a');
         f.install('a');
       },
       "Complete | UpToDate | a:driver", [](F f) { f.declare(Part::driver, "3.0.0"); },
       "AwaitingApproval | AwaitingApproval | a:driver"},
      {"an approval of an up-to-date node does not apply to the next version", 1,
       [](F f) {
         f.spec.policy.auto_upgrade = false;
         f.approve('a');
         f.report('a', "2.0.0");
       },
       "Complete | UpToDate", [](F f) { f.declare(Part::driver, "3.0.0"); },
       "AwaitingApproval | AwaitingApproval"},
      {"an approval for firmware installs no driver that is declared later", 1,
       [](F f) {
         f.spec.policy.auto_upgrade = false;
         f.declare_only_firmware();
         f.approve('a');
         f.end_job('a');
         f.declare(Part::driver, "3.0.0");
       },
       "Progressing | Verifying+cordon | a:firmware", [](F f) { f.report('a', "2.0.0", "8.0.0"); },
       "AwaitingApproval | AwaitingApproval | a:firmware"},
      {"an approval outlasts a pause that cancels the drain", 1,
       [](F f) {
         f.spec.policy.auto_upgrade = false;
         f.machines['a'].busy = true;
         f.approve('a');
         f.reconcile();
         f.spec.policy.paused = true;
       },
       "Paused | Pending", [](F f) { f.spec.policy.paused = false; },
       "Progressing | Draining+cordon"},
  });
}

TEST_CASE("rollouts: limits") {
  check_transitions({
      {"a node that is down uses up maxUnavailable", 4, [](F f) { f.boot('a', false); },
       "Blocked | Pending Pending Pending Pending",
       [](F f) { f.spec.policy.max_unavailable = {2}; },
       "Progressing | Pending Installing+cordon Pending Pending | b:driver", "1 of 4 nodes"},
      {"a node that ends frees its slot", 3, [](F f) { f.allow_at_once(2); },
       "Progressing | Installing+cordon Installing+cordon Pending | a:driver b:driver",
       [](F f) { f.install('a'); },
       "Progressing | UpToDate Installing+cordon Installing+cordon | a:driver b:driver c:driver"},
      {"without maxParallelUpgrades, a percentage is the limit, rounded up", 3,
       [](F f) {
         f.spec.policy.max_parallel = 0;
         f.spec.policy.max_unavailable = {33, true};
       },
       "Progressing | Installing+cordon Pending Pending | a:driver",
       [](F f) {
         f.spec.policy.max_unavailable = {34, true};
       },
       "Progressing | Installing+cordon Installing+cordon Pending | a:driver b:driver"},
      {"a node that is cordoned already goes first, and stays cordoned", 2,
       [](F f) { f.cordon('b'); }, "Progressing | Pending Installing+cordon | b:driver",
       [](F f) { f.install('b'); }, "Blocked | Pending UpToDate+cordon | b:driver",
       "stays cordoned"},
      {"a node that is no longer selected keeps its slot until its reboot", 2,
       [](F f) {
         f.declare_only_firmware().needs_reboot = true;
         f.spec.policy.max_unavailable = {2};
         f.end_job('a');
         f.machines['a'].selected = false;
       },
       "Blocked | Rebooting+cordon Pending | a:firmware", [](F f) { f.boot('a'); },
       "Progressing | Unselected Installing+cordon | a:firmware b:firmware"},
      {"it does so too if it left before its Job was noted", 2,
       [](F f) {
         f.spec.policy.max_unavailable = {2};
         f.declare_only_firmware().needs_reboot = true;
         f.end_job('a');
         auto& node = f.machines['a'];
         auto progress = progress_of(Node::parse(node.object).value()).value();
         progress.phase = Phase::draining;
         progress.boot_id.clear();
         node.object["metadata"]["labels"][progress_key] = name_of(progress.phase);
         node.object["metadata"]["annotations"][progress_key] = to_annotation(progress);
         node.selected = false;
       },
       "Blocked | Rebooting+cordon Pending | a:firmware", [](F f) { f.boot('a'); },
       "Progressing | Unselected Installing+cordon | a:firmware b:firmware"},
      {"a flash keeps its slot past its timeout, and goes on if it succeeds", 2,
       [](F f) {
         f.declare_only_firmware();
         f.spec.policy.halts_on_failure = false;
         f.spec.policy.max_unavailable = {2};
         f.wait(1801);
       },
       "Blocked | Failed+cordon Pending | a:firmware", [](F f) { f.end_job('a'); },
       "Progressing | Verifying+cordon Pending | a:firmware", "the installer has timed out"},
  });
}

TEST_CASE("rollouts: drains") {
  check_transitions({
      {"the installer waits for the holders to go", 1, [](F f) { f.machines['a'].busy = true; },
       "Progressing | Draining+cordon", [](F f) { f.machines['a'].busy = false; },
       "Progressing | Installing+cordon | a:driver"},
      {"a drain times out, and names what it waited for", 1,
       [](F f) {
         f.machines['a'].busy = true;
         f.wait(600);
       },
       "Progressing | Draining+cordon", [](F f) { f.wait(1); }, "Halted | Failed+cordon",
       "the drain has timed out, waiting for pod team/holder"},
      {"a new leader allows an overdue drain another minute", 1,
       [](F f) {
         f.machines['a'].busy = true;
         f.wait(9000);
         f.elected = f.time;
       },
       "Progressing | Draining+cordon", [](F f) { f.wait(60); }, "Halted | Failed+cordon"},
      {"the skip label cancels a drain", 1, [](F f) { f.machines['a'].busy = true; },
       "Progressing | Draining+cordon", [](F f) { f.label('a', skip_label); }, "Complete | Skipped",
       "RolloutCancelled"},
      {"a return to the installed version cancels a drain", 1,
       [](F f) { f.machines['a'].busy = true; }, "Progressing | Draining+cordon",
       [](F f) { f.declare(Part::driver, "1.0.0"); }, "Complete | UpToDate",
       "no longer what is asked for"},
      {"a pause cancels drains, and lets installers run", 2,
       [](F f) {
         f.allow_at_once(2);
         f.machines['b'].busy = true;
       },
       "Progressing | Installing+cordon Draining+cordon | a:driver",
       [](F f) { f.spec.policy.paused = true; }, "Paused | Installing+cordon Pending | a:driver"},
  });
}

TEST_CASE("rollouts: failures") {
  check_transitions({
      {"a failure halts the rollout and cancels drains", 3,
       [](F f) {
         f.allow_at_once(2);
         f.machines['b'].busy = true;
       },
       "Progressing | Installing+cordon Draining+cordon Pending | a:driver",
       [](F f) { f.fail_job('a'); }, "Halted | Failed+cordon Pending Pending | a:driver",
       "BackoffLimitExceeded"},
      {"an approval tries a failed node again", 1, [](F f) { f.fail_job('a'); },
       "Halted | Failed+cordon | a:driver", [](F f) { f.approve('a'); },
       "Progressing | Installing+cordon | a:driver a:driver"},
      {"a changed installer tries a failed node again", 1, [](F f) { f.fail_job('a'); },
       "Halted | Failed+cordon | a:driver", [](F f) { f.declare(Part::driver, "2.0.1"); },
       "Progressing | Installing+cordon | a:driver a:driver"},
      {"without haltOnFailure others go on, and a late report repairs the node", 2,
       [](F f) {
         f.spec.policy.halts_on_failure = false;
         f.spec.policy.max_unavailable = {2};
         f.install('a', "1.5.0");
         f.wait(301);
         f.install('b');
       },
       "Failed | Failed+cordon UpToDate | a:driver b:driver", [](F f) { f.report('a', "2.0.0"); },
       "Complete | UpToDate UpToDate | a:driver b:driver", "reports 1.5.0 instead of 2.0.0"},
      {"a Job that the server refuses fails the node", 1,
       [](F f) {
         f.machines['a'].busy = true;
         f.job_refusal = "exceeded quota";
       },
       "Progressing | Draining+cordon", [](F f) { f.machines['a'].busy = false; },
       "Halted | Failed+cordon", "exceeded quota"},
      {"a Job that is deleted is not made again", 1, [](F) {},
       "Progressing | Installing+cordon | a:driver", [](F f) { f.jobs[0].state.reset(); },
       "Halted | Failed+cordon | a:driver", "was deleted"},
      {"no approval starts a second flash beside one that has timed out", 1,
       [](F f) {
         f.declare_only_firmware();
         f.wait(1801);
       },
       "Halted | Failed+cordon | a:firmware", [](F f) { f.approve('a'); },
       "Halted | Failed+cordon | a:firmware"},
      {"a chip that a failed flash has silenced is flashed again only on approval", 1,
       [](F f) {
         f.declare_only_firmware();
         f.label('a', host_managed_label);
         f.fail_job('a');
         f.silence('a');
         f.reconcile();
         f.declare(Part::firmware, "8.0.1");
       },
       "Halted | Failed+cordon | a:firmware", [](F f) { f.approve('a'); },
       "Progressing | Installing+cordon | a:firmware a:firmware"},
  });
}

TEST_CASE("rollouts: cordons") {
  check_transitions({
      {"the rollout lifts its own cordon", 1, [](F) {},
       "Progressing | Installing+cordon | a:driver", [](F f) { f.install('a', "2.0.0+abc"); },
       "Complete | UpToDate | a:driver", "RolloutSucceeded"},
      {"a cordon that is lifted under an installer is put back", 1, [](F) {},
       "Progressing | Installing+cordon | a:driver", [](F f) { f.cordon('a', false); },
       "Progressing | Installing+cordon | a:driver"},
      {"a failed node that is uncordoned stays so", 1, [](F f) { f.fail_job('a'); },
       "Halted | Failed+cordon | a:driver", [](F f) { f.cordon('a', false); },
       "Halted | Failed | a:driver"},
      {"a cordon that someone has replaced stays", 1, [](F) {},
       "Progressing | Installing+cordon | a:driver",
       [](F f) {
         f.cordon('a');
         f.install('a');
       },
       "Complete | UpToDate+cordon | a:driver"},
      {"the keep-cordon annotation keeps it", 1, [](F) {},
       "Progressing | Installing+cordon | a:driver",
       [](F f) {
         f.annotate('a', keep_cordon_annotation);
         f.install('a');
       },
       "Complete | UpToDate+cordon | a:driver"},
  });
}

TEST_CASE("rollouts: hosts that manage their own driver") {
  check_transitions({
      {"a labelled host is not even checked", 1,
       [](F f) {
         f.declare(Part::driver, "2.0.0").host_check = {"true"};
         f.label('a', host_managed_label);
       },
       "Complete | HostManaged", [](F f) { f.declare(Part::driver, "3.0.0"); },
       "Complete | HostManaged"},
      {"a host that passes the check is left alone", 1,
       [](F f) { f.declare(Part::driver, "2.0.0").host_check = {"true"}; },
       "Progressing | Checking | a:check", [](F f) { f.end_job('a'); },
       "Complete | HostManaged | a:check", "HostManagedDriver"},
      {"any other host gets the driver", 1,
       [](F f) { f.declare(Part::driver, "2.0.0").host_check = {"true"}; },
       "Progressing | Checking | a:check",
       [](F f) { f.end_job('a', InstallerJob::State::not_host_managed); },
       "Progressing | Installing+cordon | a:check a:driver"},
      {"a check that breaks fails the node without a cordon", 1,
       [](F f) { f.declare(Part::driver, "2.0.0").host_check = {"true"}; },
       "Progressing | Checking | a:check", [](F f) { f.fail_job('a'); },
       "Halted | Failed | a:check", "the host check has failed"},
  });
}

TEST_CASE("rollouts: reboots") {
  check_transitions({
      {"a driver that a reboot has lost is reinstalled without approval", 1,
       [](F f) {
         f.spec.policy.auto_upgrade = false;
         f.approve('a');
         f.install('a');
       },
       "Complete | UpToDate | a:driver",
       [](F f) {
         f.boot('a');
         f.silence('a');
       },
       "Progressing | Installing+cordon | a:driver a:driver", "after a reboot, reinstalling"},
      {"so is one that the host's older module has replaced", 1,
       [](F f) {
         f.spec.policy.auto_upgrade = false;
         f.approve('a');
         f.install('a');
       },
       "Complete | UpToDate | a:driver",
       [](F f) {
         f.boot('a');
         f.report('a', "1.0.0");
       },
       "Progressing | Installing+cordon | a:driver a:driver"},
      {"silence after a reboot counts only once it has settled", 1,
       [](F f) {
         f.spec.policy.auto_upgrade = false;
         f.approve('a');
         f.install('a');
         f.boot('a');
         f.silence('a');
         f.machines['a'].seen.settled = false;
       },
       "Unreported | Unreported | a:driver", [](F f) { f.machines['a'].seen.settled = true; },
       "Progressing | Installing+cordon | a:driver a:driver"},
      {"silence is no loss where the driver has outlasted the reboot", 1,
       [](F f) {
         f.install('a');
         f.boot('a');
       },
       "Complete | UpToDate | a:driver", [](F f) { f.silence('a'); },
       "Unreported | Unreported | a:driver"},
      {"a lost driver comes back despite a halt and maxUnavailable", 2,
       [](F f) {
         f.install('a');
         f.fail_job('b');
       },
       "Halted | UpToDate Failed+cordon | a:driver b:driver",
       [](F f) {
         f.boot('a');
         f.silence('a');
         f.install('a');
       },
       "Halted | UpToDate Failed+cordon | a:driver b:driver a:driver"},
      {"nodes that have lost their driver get it back all at once", 2,
       [](F f) {
         f.install('a');
         f.install('b');
       },
       "Complete | UpToDate UpToDate | a:driver b:driver",
       [](F f) {
         for (const char name : {'a', 'b'}) {
           f.boot(name);
           f.silence(name);
         }
       },
       "Progressing | Installing+cordon Installing+cordon | a:driver b:driver a:driver b:driver"},
      {"new firmware is verified only after its reboot", 1,
       [](F f) {
         f.declare_only_firmware().needs_reboot = true;
         f.install('a', "2.0.0", "8.0.0");
       },
       "Progressing | Rebooting+cordon | a:firmware", [](F f) { f.boot('a'); },
       "Complete | UpToDate | a:firmware", "RebootRequired"},
  });
}

TEST_CASE("rollouts: firmware follows under one cordon, though its reboot loses the driver") {
  FakeFleet fleet(1);
  fleet.declare(Part::firmware, "8.0.0").needs_reboot = true;
  fleet.install('a');
  fleet.install('a');
  fleet.boot('a');
  fleet.silence('a');
  fleet.install('a', "2.0.0", "8.0.0");
  REQUIRE(fleet.state() == "Complete | UpToDate | a:driver a:firmware a:driver");
  CHECK(fleet.uncordons == 1);
}

TEST_CASE("rollouts: a host check runs its own command, without privileges") {
  FakeFleet fleet(1);
  fleet.declare(Part::driver, "2.0.0").host_check = {"test", "-d", "/dkms"};
  fleet.reconcile();
  const auto& check = fleet.jobs.at(0).manifest.at("/spec/template/spec/containers/0"_json_pointer);
  CHECK(check.at("command") == Json::array({"test", "-d", "/dkms"}));
  CHECK(!check.at("securityContext").contains("privileged"));
}

TEST_CASE("rollouts: versions come from slices, or else from a node's feature labels") {
  const RolloutSpec spec{.backend = "tt", .driver_name = "tenstorrent.com"};
  Node node;
  node.meta.name = "a";
  node.meta.labels["polydra.dev/tt.driver-version"] = "2.0";
  CHECK(VersionIndex(spec, {}).of(node).is_at(Part::driver, "2.0.0"));

  DeviceSlice slice{spec.driver_name, "pool", 1, node.meta.name, {PublishedDevice{"tt-0"}}};
  slice.devices[0].attributes["driverVersion"].text = "1.0.0";
  const auto reported = [&] {
    return VersionIndex(spec, {{"slice", std::make_shared<const DeviceSlice>(slice)}}).of(node);
  };
  CHECK(reported().text(Part::driver) == "1.0.0");
  slice.devices[0].taints.push_back({"tenstorrent.com/unhealthy", "vanished", "NoSchedule"});
  CHECK(reported().is_silent(Part::driver));
}

TEST_CASE(
    "rollouts: the settle time begins anew with a boot, a version, or a pass without the node") {
  SettleTracker tracker;
  Node node;
  Reported reported;
  const auto since = [&](std::chrono::seconds now) {
    tracker.begin_pass();
    return core::whole_seconds(
        tracker.unchanged_since(node, reported, TimePoint(now)).time_since_epoch());
  };
  CHECK(since(1s) == 1);
  CHECK(since(2s) == 1);
  node.boot_id = "next";
  CHECK(since(3s) == 3);
  reported.add(Part::driver, "2.0.0");
  CHECK(since(4s) == 4);
  tracker.begin_pass();
  CHECK(since(5s) == 5);
}

}  // namespace
}  // namespace polydra::controller
