#include "nvidia/rules/health.hpp"
#include "nvidia/rules/labels.hpp"
#include "nvidia/rules/topology.hpp"
#include "nvidia/takeover.hpp"
#include "unit/catch.hpp"

namespace polydra::nvidia {
namespace {

Gpu hopper(std::uint32_t number = 0) {
  return {
      .uuid = "GPU-" + std::to_string(number),
      .address = "0000:0" + std::to_string(number) + ":00.0",
      .minor = number,
      .properties =
          {.product = "NVIDIA H100",
           .compute_capability = {{9, 0}},
           .profiles = {{.id = 9, .name = "3g.40gb", .slices = 3, .placements = {{0, 4}, {4, 4}}},
                        {.id = 0, .name = "7g.80gb", .slices = 7, .placements = {{0, 8}}}}},
      .mig_mode = MigMode::disabled};
}

Gpu with_half(Gpu gpu, bool is_own, std::vector<ComputeInstance> computes = {{.slices = 3}}) {
  gpu.mig_mode = MigMode::enabled;
  gpu.instances = {{2, 9, {4, 4}, std::move(computes), is_own}};
  return gpu;
}

std::string names_of(const Gpu& gpu, bool on_demand) {
  std::string names;
  for (const auto& offer : offers_of(gpu, {.mig_on_demand = on_demand}))
    names += offer.name().substr(4) + (offer.on_demand ? "? " : " ");
  return names;
}

TEST_CASE("nvidia: a profile's name has its share of the memory, as nvidia-smi rounds it") {
  CHECK(profile_name(0, 1, 9984 * mib, 81559 * mib) == "1g.10gb");
  CHECK(profile_name(7, 1, 4864 * mib, 40960 * mib) == "1g.5gb+me");
  CHECK(profile_name(0, 1, 16384 * mib, 143771 * mib) == "1g.18gb");
  CHECK(profile_name(2, 3, 71424 * mib, 143771 * mib) == "3g.71gb");
  CHECK(profile_name(13, 1, 24192 * mib, 97887 * mib) == "1g.24gb-me");
  CHECK(profile_name(16, 2, 48512 * mib, 97887 * mib) == "2g.48gb+me.all");
}

TEST_CASE("nvidia: which devices a GPU is offered as") {
  const std::string all = "0 0-mig-3g40gb-9-0? 0-mig-3g40gb-9-4? 0-mig-7g80gb-0-0? ";
  CHECK(names_of(hopper(), false) == "0 ");
  CHECK(names_of(hopper(), true) == all);
  CHECK(names_of(with_half(hopper(), true), true) == all);
  CHECK(names_of(with_half(hopper(), true), false) == "0-mig-3g40gb-9-4 ");
  CHECK(names_of(with_half(hopper(), false), true) == "0-mig-3g40gb-9-4 0-mig-3g40gb-9-0? ");
  CHECK(names_of(with_half(hopper(), false, {}), true) == "0-mig-3g40gb-9-0? ");
  CHECK(names_of(with_half(hopper(), false, {{.slices = 1}, {.id = 1, .slices = 2}}), false) ==
        "0-mig-1c3g40gb-9-4-0 0-mig-2c3g40gb-9-4-1 ");

  auto ampere = hopper();
  ampere.properties.compute_capability = {8, 0};
  CHECK(names_of(ampere, true) == "0 ");
  CHECK(names_of(with_half(ampere, true), true) == all.substr(2));
  auto guest = hopper();
  guest.properties.is_vgpu = true;
  CHECK(names_of(guest, true) == "0 ");
}

TEST_CASE("nvidia: Xids are classified, and an operator can overrule that") {
  for (const int xid : {13, 31, 43, 45, 68, 94, 63, 92, 93, 121, 157, 154, 8, 999})
    CHECK(severity_of(xid, {}) == Health::healthy);
  for (const int xid : {48, 62, 64, 74, 79, 95, 119, 120, 140})
    CHECK(severity_of(xid, {}) == Health::unhealthy);
  for (const int xid : {109, 155, 156}) CHECK(severity_of(xid, {}) == Health::degraded);
  CHECK(severity_of(94, {.fatal_xids = {94}}) == Health::unhealthy);
  CHECK(severity_of(48, {.ignored_xids = {48}}) == Health::healthy);
}

TEST_CASE("nvidia: what a GPU's polled state means") {
  const auto health_of = [](Signals signals, Fabric fabric = {}, bool fabric_on_demand = false) {
    auto gpu = hopper();
    gpu.signals = signals;
    gpu.fabric = std::move(fabric);
    return judge({&gpu}, {}, {}, fabric_on_demand).health;
  };
  CHECK(health_of({.recovery_action = 0, .uncorrected_errors = 0}) == Health::healthy);
  for (const int action : {1, 2})
    CHECK(health_of({.recovery_action = action}) == Health::unhealthy);
  for (const int action : {3, 4, 5, 6})
    CHECK(health_of({.recovery_action = action}) == Health::degraded);
  CHECK(health_of({.needs_reset = true}) == Health::unhealthy);
  CHECK(health_of({.uncorrected_errors = 1}) == Health::degraded);
  CHECK(health_of({.remap_pending = true}) == Health::degraded);
  CHECK(health_of({.retirement_pending = true}) == Health::degraded);
  CHECK(health_of({.remap_pending = true, .remap_failed = true}) == Health::unhealthy);
  using State = Fabric::State;
  CHECK(health_of({}, {State::not_started}, true) == Health::degraded);
  CHECK(health_of({}, {State::in_progress}) == Health::degraded);
  CHECK(health_of({}, {State::in_progress}, true) == Health::healthy);
  CHECK(health_of({}, {State::complete}) == Health::healthy);
  CHECK(health_of({}, {State::complete, 999}) == Health::degraded);
  CHECK(health_of({}, {State::complete, 0, Fabric::Summary::limited}) == Health::degraded);
}

TEST_CASE("nvidia: an Xid in one instance spares the others, unless it is uncontained") {
  const auto gpu = with_half(hopper(), true);
  const Settings settings{.mig_on_demand = true};
  const auto unhealthy_after = [&](std::uint64_t xid, std::uint32_t instance) {
    std::string marks;
    for (const auto& offer : offers_of(gpu, settings)) {
      const auto verdict = judge(offer, {fault_for(gpu, xid, instance)}, settings, false);
      marks += verdict.health == Health::unhealthy ? 'x' : '.';
    }
    return marks;
  };
  CHECK(unhealthy_after(48, 2) == "..x.");
  CHECK(unhealthy_after(95, 2) == "xxxx");
  CHECK(unhealthy_after(48, 0) == "xxxx");
  const auto whole = hopper();
  CHECK(judge({&whole}, {fault_for(gpu, 48, 2)}, {}, false).health == Health::unhealthy);
}

TEST_CASE("nvidia: a fault ends only when the GPU's state shows a reset") {
  const auto is_cleared_by = [](const std::vector<Signals>& states) {
    auto gpu = hopper();
    Fault fault{gpu.uuid, 48};
    bool is_cleared = false;
    for (const auto& state : states) {
      gpu.signals = state;
      is_cleared = follow(fault, gpu);
    }
    return is_cleared;
  };
  CHECK_FALSE(is_cleared_by({{.recovery_action = 0}, {.recovery_action = 0}}));
  CHECK_FALSE(is_cleared_by({{.recovery_action = 3}, {.recovery_action = 0}}));
  CHECK_FALSE(is_cleared_by({{.recovery_action = 1, .uncorrected_errors = 2}, {}}));
  CHECK(is_cleared_by({{.recovery_action = 1}, {.recovery_action = 0}}));
  CHECK(is_cleared_by({{.uncorrected_errors = 2}, {.uncorrected_errors = 0}}));
}

TEST_CASE("nvidia: NVLinks make groups, and outweigh the PCIe tree") {
  Machine machine{.gpus = {hopper(0), hopper(1), hopper(2), hopper(3)}};
  machine.gpus[1].properties.nvlinks = {{"0000:02:00.0", 4}};
  machine.gpus[3].properties.nvlinks = {{"0000:02:00.0", 1}};
  machine.gpus[0].properties.ancestors = {{"0000:01:00.0", 10}, {"0000:02:00.0", 50}};
  machine.gpus[1].properties.ancestors = {{"0000:02:00.0", 40}};
  const std::string lowest = "0000:01:00.0";
  CHECK(nvlink_groups(machine) == std::map<std::string, std::string>{
                                      {"GPU-1", lowest}, {"GPU-2", lowest}, {"GPU-3", lowest}});
  CHECK(affinity(machine, {"GPU-0", "GPU-1"}) == 50);
  CHECK(affinity(machine, {"GPU-2", "GPU-1"}) == 420);
  CHECK(affinity(machine, {"GPU-0", "GPU-1", "GPU-2", "GPU-gone"}) == 480);
}

TEST_CASE("nvidia: labels tell of shares, and of a node that does not suit the single strategy") {
  const Machine machine{.driver_version = "570.86",
                        .gpus = {hopper(), with_half(hopper(1), false)}};
  auto labels = node_labels(machine, {.mig_strategy = MigStrategy::single, .shares = 4}, {});
  CHECK(labels["nvidia.com/gpu.product"] == "NVIDIA-H100-SHARED");
  CHECK(labels["nvidia.com/gpu.replicas"] == "4");
  CHECK(labels["nvidia.com/gpu.sharing-strategy"] == "time-slicing");
  CHECK(labels["nvidia.com/mig.strategy"] == "mixed");
  CHECK(labels["nvidia.com/mig-3g.40gb.count"] == "1");
  CHECK(labels.at("nvidia.com/cuda.driver.rev").empty());
  labels = node_labels(machine, {.shares = 4, .rename_shared = true}, {});
  CHECK(labels["nvidia.com/gpu.product"] == "NVIDIA-H100");
}

TEST_CASE("nvidia: which claims of the vendor's checkpoint are adopted") {
  const auto parse = [](const std::string& id, const std::string& state, const char* boot = "b") {
    return parse_checkpoint(
        R"({"v2": {"nodeBootID": "b", "preparedClaims": {"started": {}, "uid": {
          "status": {"allocation": {"devices": {"results": [
            {"request": "r", "device": "gpu-0", "adminAccess": true, "shareID": "s"}]}}},
          "preparedDevices": [{"configState": {)" +
            state + R"(}, "devices": [{"mig": null, "gpu": {
            "info": {"uuid": "GPU-0"},
            "device": {"Requests": ["r"], "DeviceName": "gpu-0", "CDIDeviceIDs": [")" +
            id + R"("]}}}]}]}}}})",
        boot);
  };
  const std::string usual = "k8s.gpu.nvidia.com/claim=uid-gpu-0";
  const auto claims = parse(usual, R"("timeSliceApplied": true)");
  REQUIRE(claims.adoptable.size() == 1);
  const auto device = claims.adoptable.at("uid").at(0);
  CHECK((device.admin && device.has_time_slice && device.share_id == "s"));
  CHECK(parse(usual, "", "a later boot").adoptable.empty());
  for (const auto& refused : {parse(usual, R"("mpsControlDaemonID": "d")"),
                              parse("k8s.gpu.nvidia.com/device=gpu-0", "")}) {
    CHECK(refused.adoptable.empty());
    CHECK(refused.refusals.size() == 1);
  }
}

}  // namespace
}  // namespace polydra::nvidia
