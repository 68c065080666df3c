// Nodes a, b, c and so on, with their Jobs and a clock, for a Rollout to work on.
#pragma once

#include "controller/rollouts/rollout.hpp"
#include "unit/catch.hpp"

namespace polydra::controller {

/// At first, each node has the driver 1.0.0 and the firmware 7.0.0, and the config asks for the
/// driver 2.0.0 without waiting for approvals.
class FakeFleet final : public RolloutClient {
 public:
  struct Machine {
    Json object = Json::object();
    Observation seen{.settled = true};
    bool selected = true;
    /// A pod holds one of its devices, and will not go.
    bool busy = false;
  };
  struct Job {
    Json manifest;
    std::optional<InstallerJob> state = InstallerJob();
  };

  RolloutSpec spec{
      .backend = "tt", .driver_name = "tenstorrent.com", .policy = {.auto_upgrade = true}};
  std::map<char, Machine> machines;
  /// All that were ever made. One that was deleted has no state.
  std::vector<Job> jobs;
  std::optional<std::string> job_refusal;
  /// What the pod of any Job says of its failure.
  std::string pod_error;
  std::vector<Json> claim_templates;
  std::time_t time = 1'700'000'000;
  std::time_t elected = 0;
  int uncordons = 0;
  Json status;
  /// The Events, and each status.
  std::string messages;

  explicit FakeFleet(int count) {
    log::set_level(log::Level::warning);  // Each change of phase is logged.
    declare(Part::driver, "2.0.0");
    for (int i = 0; i < count; ++i) {
      const auto name = static_cast<char>('a' + i);
      machines[name].object["metadata"]["name"] = std::string(1, name);
      boot(name);
      report(name, "1.0.0");
    }
  }

  Installer& declare(Part part, const std::string& version) {
    spec.revision += "+";
    auto& installer = spec.installers[part];
    installer.version = installer.reported_version = version;
    return installer;
  }
  void declare_tool(const std::string& version) {
    ++config_.meta.generation;
    spec.tools["smi"].version = version;
  }
  /// Leaves only the firmware 8.0.0 to be installed.
  Installer& declare_only_firmware() {
    for (const auto& machine : machines) report(machine.first, "2.0.0");
    return declare(Part::firmware, "8.0.0");
  }
  void allow_at_once(std::int64_t nodes) {
    spec.policy.max_parallel = nodes;
    spec.policy.max_unavailable = {nodes};
  }

  void boot(char name, bool ready = true) {
    auto& node_status = machines.at(name).object["status"];
    node_status["nodeInfo"]["bootID"] = std::to_string(++serial_);
    node_status["conditions"][0] = {{"type", "Ready"}, {"status", ready ? "True" : "False"}};
  }
  void report(char name, const std::string& driver, const std::string& firmware = "7.0.0") {
    auto& reported = machines.at(name).seen.reported = {};
    reported.add(Part::driver, driver);
    reported.add(Part::firmware, firmware);
  }
  void run_system(char name, const char* os_image) {
    machines.at(name).object["status"]["nodeInfo"]["osImage"] = os_image;
  }
  TextMap labels_of(char name) {
    reconcile();
    return parse_meta(machines.at(name).object).labels;
  }
  void silence(char name) { report(name, "", ""); }
  void label(char name, const char* key) {
    machines.at(name).object["metadata"]["labels"][key] = "true";
  }
  void annotate(char name, const char* key) {
    machines.at(name).object["metadata"]["annotations"][key] = "true";
  }
  void approve(char name) { annotate(name, approval_annotation); }
  void cordon(char name, bool on = true, const char* manager = "kubectl") {
    auto& object = machines.at(name).object;
    object["spec"]["unschedulable"] = on;
    auto& fields = object["metadata"]["managedFields"][0];
    fields["manager"] = manager;
    fields["fieldsV1"]["f:spec"]["f:unschedulable"] = Json::object();
  }

  // These first let the rollout catch up.
  void wait(std::time_t seconds) {
    reconcile();
    time += seconds;
  }
  void end_job(char name, InstallerJob::State state = InstallerJob::State::succeeded) {
    reconcile();
    const auto job = std::find_if(jobs.rbegin(), jobs.rend(),
                                  [&](const Job& one) { return node_of(one)[0] == name; });
    REQUIRE((job != jobs.rend() && job->state == InstallerJob()));
    job->state = InstallerJob{state, "BackoffLimitExceeded"};
  }
  void fail_job(char name) { end_job(name, InstallerJob::State::failed); }
  void install(char name, const std::string& driver = "2.0.0",
               const std::string& firmware = "7.0.0") {
    end_job(name);
    report(name, driver, firmware);
    reconcile();
  }

  /// Runs passes until one changes nothing.
  void reconcile() {
    for (int passes = 0; passes < 20; ++passes) {
      const auto before = serial_;
      pass();
      if (serial_ == before) return;
    }
    FAIL("the rollout does not come to rest");
  }

  /// The rollout's state, each node's state, and the Jobs so far, once the rollout has caught up.
  std::string state() {
    reconcile();
    auto text = text_of(status, "state") + " |";
    for (const auto& [name, machine] : machines) {
      const auto node = Node::parse(machine.object).value();
      std::string own = machine.selected ? "UpToDate" : "Unselected";
      if (const auto progress = progress_of(node)) own = name_of(progress->phase);
      for (const auto& entry : items_of(status, "nodes")) {
        if (text_of(entry, "name") == node.meta.name) own = text_of(entry, "state");
      }
      text += " " + own + (node.cordoned ? "+cordon" : "");
    }
    if (!jobs.empty()) text += " |";
    for (const auto& job : jobs)
      text += " " + node_of(job) + ":" + core::split(parse_meta(job.manifest).name, '-').at(1);
    return text;
  }

 private:
  static std::string node_of(const Job& job) {
    const auto& pod = job.manifest.at("/spec/template/spec"_json_pointer);
    const auto by_affinity =
        "/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms/0"
        "/matchFields/0/values/0"_json_pointer;
    return (pod.contains("nodeName") ? pod.at("nodeName") : pod.at(by_affinity)).get<std::string>();
  }

  void pass() {
    Objects<Node> cluster;
    Rollout rollout{*this, config_, spec, {}, spec.policy.paused ? "the rollout is paused" : ""};
    std::vector<Node> orphans;
    for (const auto& [name, machine] : machines) {
      const auto node = Node::parse(machine.object).value();
      cluster[node.meta.name] = std::make_shared<const Node>(node);
      if (machine.selected) rollout.nodes.push_back({node, machine.seen});
      if (progress_of(node) && (!machine.selected || is_skipped(node))) orphans.push_back(node);
    }
    rollout.count(cluster);
    rollout.advance();
    rollout.start(true);
    rollout.install_tools();
    status = rollout.status();
    messages += to_text(status);
    for (auto& node : orphans) release_orphan(*this, node);
  }

  [[nodiscard]] std::time_t now() const override { return time; }
  [[nodiscard]] std::time_t leader_since() const override { return elected; }
  void requeue_at(std::time_t /*time*/) override {}
  bool attempt(const Node& /*node*/, const std::function<void()>& work) override {
    work();
    return true;
  }
  Node patch_node(const Node& node, Json patch) override {
    auto& object = machines.at(node.meta.name[0]).object;
    REQUIRE(patch["metadata"]["resourceVersion"] == parse_meta(object).version.text);
    object.merge_patch(patch);
    object["metadata"]["resourceVersion"] = std::to_string(++serial_);
    if (bool_of(member(patch, "spec"), "unschedulable"))
      cordon(node.meta.name[0], true, field_manager);
    auto patched = Node::parse(object).value();
    if (node.cordoned && !patched.cordoned) ++uncordons;
    return patched;
  }
  bool is_latest(const AcceleratorConfig& /*config*/) override { return true; }
  std::vector<std::string> drain(const RolloutSpec& /*spec*/, const Node& node,
                                 const std::string& /*purpose*/) override {
    REQUIRE(node.cordoned);
    if (!machines.at(node.meta.name[0]).busy) return {};
    return {"pod team/holder"};
  }
  [[nodiscard]] ObjectName job_named(const std::string& name) const override {
    return {"polydra", name};
  }
  std::optional<InstallerJob> find_job(const ObjectName& name) override {
    for (const auto& job : jobs) {
      if (parse_meta(job.manifest).key() == name.key()) return job.state;
    }
    return std::nullopt;
  }
  std::optional<std::string> create_claim_template(Json manifest) override {
    claim_templates.push_back(std::move(manifest));
    return std::nullopt;
  }
  std::optional<std::string> create_job(Json manifest) override {
    ++serial_;
    if (!job_refusal) jobs.push_back(Job{std::move(manifest)});
    return job_refusal;
  }
  std::string job_failure(const ObjectName& /*job*/) override { return pod_error; }
  void record(const Node& /*node*/, Severity /*severity*/, const char* reason,
              const std::string& message) override {
    messages += fmt::format("\n{}: {}\n", reason, message);
  }
  void count_result(const char* /*reason*/) override {}

  AcceleratorConfig config_{.meta = {{"", "fleet"}, "the config's UID"}};
  /// Rises with each change, and gives boot IDs and resource versions.
  int serial_ = 0;
};

}  // namespace polydra::controller
