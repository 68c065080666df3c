// What a rollout does around its installer: labels, images, validation and tools.
#include "unit/controller/rollouts/transitions.hpp"

namespace polydra::controller {
namespace {

void install_then_validate(F f) {
  f.spec.validation.emplace();
  f.install('a');
}

void fail_validation(F f) {
  install_then_validate(f);
  f.fail_job('a');
}

TEST_CASE("rollouts: validation") {
  const char* validating = "Progressing | Validating+cordon Pending | a:driver a:validation";
  const char* failed = "Halted | Failed+cordon Pending | a:driver a:validation";
  check_transitions({
      {"a node is released only once it has passed", 2, install_then_validate, validating,
       [](F f) { f.end_job('a'); },
       "Progressing | UpToDate Installing+cordon | a:driver a:validation b:driver", "has passed"},
      {"a failure keeps the cordon, and halts", 2, install_then_validate, validating,
       [](F f) { f.fail_job('a'); }, failed, "the validation has failed"},
      {"so does a timeout", 2, install_then_validate, validating, [](F f) { f.wait(601); }, failed,
       "the validation has timed out"},
      {"an approval validates again, and installs nothing", 2, fail_validation, failed,
       [](F f) { f.approve('a'); },
       "Progressing | Validating+cordon Pending | a:driver a:validation a:validation"},
      {"a changed validation is tried once", 2, fail_validation, failed,
       [](F f) {
         f.spec.revision += "+";
         f.fail_job('a');
       },
       "Halted | Failed+cordon Pending | a:driver a:validation a:validation"},
      {"a validation that is removed lets the node go", 2, install_then_validate, validating,
       [](F f) { f.spec.validation.reset(); },
       "Progressing | UpToDate Installing+cordon | a:driver a:validation b:driver"},
      {"a new driver is validated even if a pause cancels the firmware", 1,
       [](F f) {
         f.declare(Part::firmware, "8.0.0");
         f.reconcile();
         f.spec.policy.paused = true;
         install_then_validate(f);
       },
       "Paused | Validating+cordon | a:driver a:validation", [](F f) { f.end_job('a'); },
       "Paused | Pending | a:driver a:validation"},
      {"it follows the firmware, and not the driver before it", 1,
       [](F f) {
         f.declare(Part::firmware, "8.0.0");
         install_then_validate(f);
       },
       "Progressing | Installing+cordon | a:driver a:firmware",
       [](F f) { f.install('a', "2.0.0", "8.0.0"); },
       "Progressing | Validating+cordon | a:driver a:firmware a:validation"},
  });
}

TEST_CASE("rollouts: a validation that claims the devices is not privileged") {
  FakeFleet fleet(1);
  fleet.spec.validation = Validation{.device_class = "chips"};
  fleet.install('a');
  const auto& pod = fleet.jobs.at(1).manifest["spec"]["template"]["spec"];
  CHECK_FALSE(pod.contains("nodeName"));
  CHECK_FALSE(pod["containers"][0].contains("securityContext"));
  CHECK(pod["resourceClaims"][0]["resourceClaimTemplateName"] ==
        fleet.claim_templates.at(0)["metadata"]["name"]);
}

TEST_CASE("rollouts: the image follows the node's system") {
  const auto spec = Json::parse(R"({"rollout": {"backend": "tt", "driver": {"version": "2.0.0",
      "imageByOS": [{"osImage": "Ubuntu 22.04", "image": "jammy"},
                    {"osImage": "Rocky Linux 1", "image": "ancient"},
                    {"osImage": "Ubuntu", "image": "any"}]}}})");
  const auto driver = parse_rollout_spec(spec).value().installers.at(Part::driver);
  CHECK(driver.image_for("Ubuntu 22.04.4 LTS") == "jammy");
  CHECK(driver.image_for("Ubuntu 22.04") == "jammy");
  CHECK(driver.image_for("Ubuntu 24.04 LTS") == "any");
  CHECK_FALSE(driver.supports("Rocky Linux 10.0"));

  FakeFleet fleet(2);
  fleet.spec.installers[Part::driver] = driver;
  fleet.run_system('a', "Talos (v1.9)");
  fleet.run_system('b', "Ubuntu 22.04.4 LTS");
  fleet.install('b');
  CHECK(fleet.state() == "Blocked | NoImage UpToDate | b:driver");
  CHECK(fleet.jobs[0].manifest["spec"]["template"]["spec"]["containers"][0]["image"] == "jammy");
  CHECK_THAT(fleet.messages, Catch::Matchers::ContainsSubstring("Talos (v1.9)"));
}

TEST_CASE("rollouts: a spec that cannot work says why") {
  const TextMap table{
      {R"({"driver": {"version": "1"}})", "rollout.driver needs image or imageByOS"},
      {R"({"drain": {"nodeLabels": {"a b": "c"}}})", "which is no label"},
      {R"({"drain": {"nodeLabels": {"pool": "c"}}})", "on which the rollout itself depends"},
      {R"({"drain": {"nodeLabels": {"polydra.dev/skip-rollout": "true"}}})", "itself depends"},
      {R"({"drain": {"nodeLabels": {"zone": "c"}}})", "itself depends"},
      {R"({"drain": {"podSelectors": [{"matchLabels": {}}]}})", "without matchLabels"},
  };
  for (const auto& one : table) {
    Json spec{{"nodeSelector", {{"pool", "a"}}}, {"rollout", Json::parse(one.first)}};
    spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
        ["nodeSelectorTerms"][0]["matchExpressions"][0]["key"] = "zone";
    CHECK_THROWS_WITH(parse_rollout_spec(spec), Catch::Matchers::ContainsSubstring(one.second));
  }
}

TEST_CASE("rollouts: the drain's labels last as long as the cordon, and are then put back") {
  FakeFleet fleet(1);
  fleet.spec.installers[Part::driver].host_check = {"check"};
  fleet.spec.drain.node_labels = {{"new", "false"}, {"own", "false"}, {"changed", "false"}};
  fleet.label('a', "own");
  CHECK(fleet.labels_of('a') == TextMap{{"own", "true"}, {progress_key, "Checking"}});
  fleet.end_job('a', InstallerJob::State::not_host_managed);
  fleet.fail_job('a');
  fleet.approve('a');
  CHECK(fleet.labels_of('a') == TextMap{{"new", "false"},
                                        {"own", "false"},
                                        {"changed", "false"},
                                        {withheld_label, "tenstorrent.com"},
                                        {progress_key, "Installing"}});
  fleet.end_job('a');
  fleet.wait(301);
  CHECK_FALSE(fleet.labels_of('a').contains(withheld_label));
  fleet.label('a', "changed");
  fleet.report('a', "2.0.0");
  CHECK(fleet.labels_of('a') == TextMap{{"own", "true"}, {"changed", "true"}});
}

TEST_CASE("rollouts: why an installer that never exits keeps failing outlasts its pod") {
  FakeFleet fleet(1);
  fleet.spec.installers[Part::driver].done_when = {"ready"};
  fleet.pod_error = "exit status 3";
  fleet.reconcile();
  CHECK_THAT(to_text(fleet.status), Catch::Matchers::ContainsSubstring("trying again"));
  fleet.pod_error.clear();
  fleet.fail_job('a');
  CHECK(fleet.state() == "Halted | Failed+cordon | a:driver");
  CHECK_THAT(to_text(fleet.status), Catch::Matchers::ContainsSubstring("exit status 3"));
}

void only_a_tool(F f) {
  f.spec.installers.clear();
  f.spec.policy.auto_upgrade = false;
  f.declare_tool("1");
}

TEST_CASE("rollouts: tools") {
  check_transitions({
      {"a tool needs no approval and no cordon", 2, only_a_tool,
       "Progressing | UpToDate UpToDate | a:tool b:tool",
       [](F f) {
         f.end_job('a');
         f.end_job('b');
       },
       "Complete | UpToDate UpToDate | a:tool b:tool", "installed smi 1"},
      {"a return to an earlier version installs it again", 1,
       [](F f) {
         only_a_tool(f);
         f.end_job('a');
         f.reconcile();
         f.declare_tool("2");
         f.end_job('a');
       },
       "Complete | UpToDate | a:tool a:tool", [](F f) { f.declare_tool("1"); },
       "Progressing | UpToDate | a:tool a:tool a:tool"},
      {"a Job of a version that is no longer wanted is waited for, and then undone", 1,
       [](F f) {
         only_a_tool(f);
         f.end_job('a');
         f.reconcile();
         f.declare_tool("2");
         f.reconcile();
         f.declare_tool("1");
       },
       "Progressing | UpToDate | a:tool a:tool", [](F f) { f.end_job('a'); },
       "Progressing | UpToDate | a:tool a:tool a:tool"},
      {"without the annotation, it is installed again", 1,
       [](F f) {
         only_a_tool(f);
         f.end_job('a');
       },
       "Complete | UpToDate | a:tool",
       [](F f) { f.machines['a'].object["metadata"].erase("annotations"); },
       "Progressing | UpToDate | a:tool a:tool"},
      {"a changed config tries a failed one again", 1,
       [](F f) {
         only_a_tool(f);
         f.fail_job('a');
       },
       "Failed | UpToDate | a:tool", [](F f) { f.declare_tool("1"); },
       "Progressing | UpToDate | a:tool a:tool"},
      {"a node without an image says so", 1,
       [](F f) {
         only_a_tool(f);
         f.spec.policy.paused = true;
       },
       "Paused | UpToDate",
       [](F f) {
         f.spec.tools["smi"].images_by_os.emplace_back("Other", "image");
         f.spec.policy.paused = false;
       },
       "Blocked | UpToDate", "has no image"},
      {"a failure keeps the tool from other nodes", 2,
       [](F f) {
         only_a_tool(f);
         f.boot('b', false);
         f.fail_job('a');
       },
       "Failed | UpToDate UpToDate | a:tool", [](F f) { f.boot('b'); },
       "Failed | UpToDate UpToDate | a:tool", "delete it to try again"},
      {"a pause holds it, and a skipped node never gets it", 2,
       [](F f) {
         only_a_tool(f);
         f.label('a', skip_label);
         f.spec.policy.paused = true;
       },
       "Paused | Skipped UpToDate", [](F f) { f.spec.policy.paused = false; },
       "Progressing | Skipped UpToDate | b:tool"},
  });
  FakeFleet fleet(12);
  only_a_tool(fleet);
  fleet.reconcile();
  CHECK(fleet.jobs.size() == 10);
  CHECK_FALSE(fleet.jobs[0].manifest["spec"]["template"]["spec"].contains("priorityClassName"));
}

}  // namespace
}  // namespace polydra::controller
