#include "core/agent/rivals.hpp"

#include "core/base/json.hpp"
#include "core/model/state/saved_backend.hpp"
#include "unit/catch.hpp"
#include "unit/temporary_dir.hpp"

namespace polydra::core {
namespace {

using Catch::Matchers::ContainsSubstring;

struct RivalScene {
  RivalScene() {
    boot("first");
    settings.driver_name = description.driver_name;
    settings.effective["enabled"] = {.text = "true", .origin = "default"};
  }

  void boot(const std::string& id) {
    replace_file(dir.path / "proc/sys/kernel/random/boot_id", id, Sync::no);
    restart_agent();
  }
  void restart_agent() { watch.emplace(config, "gpu"); }
  void register_plugin(const std::string& resource, const std::vector<std::string>& ids) const {
    Json checkpoint;
    checkpoint["Data"]["RegisteredDevices"][resource] = ids;
    replace_file(dir.path / "kubelet_internal_checkpoint", to_text(checkpoint), Sync::no);
  }
  void start_rival() const { register_plugin("example.com/gpu", {"GPU-a"}); }
  void stop_rival() const { register_plugin("example.com/gpu", {}); }
  /// Empty if the backend may open.
  std::string look_after(Duration time) {
    return watch->look(description, settings, now += time).value_or(Rival()).message;
  }

  TemporaryDir dir;
  Config config{
      .host_root = dir.path,
      .state_dir = dir.path / "state",
      .cdi_dir = dir.path / "cdi",
      .kubernetes = {
          .kubelet_dir = dir.path, .plugins_dir = dir.path, .device_plugins_dir = dir.path}};
  Description description{.driver_name = "gpu.example.com",
                          .cdi_kind = "example.com/gpu",
                          .yields_to = {"example.com/gpu*"}};
  BackendSettings settings;
  std::optional<RivalWatch> watch;
  TimePoint now = Clock::now();
};

TEST_CASE_METHOD(RivalScene, "rivals: one that has gone is given time to come back") {
  CHECK(look_after(0s).empty());
  start_rival();
  CHECK_THAT(look_after(1s), ContainsSubstring("another device plugin offers example.com/gpu"));
  stop_rival();
  CHECK_THAT(look_after(29s), ContainsSubstring("may be restarting"));

  SECTION("for 30 s, and is then forgotten") {
    CHECK(look_after(1s).empty());
    boot("second");
    CHECK(look_after(0s).empty());
  }
  SECTION("anew each time") {
    start_rival();
    CHECK_FALSE(look_after(0s).empty());
    stop_rival();
    CHECK_FALSE(look_after(29s).empty());
  }
  SECTION("anew by an agent that has just started") {
    restart_agent();
    CHECK_FALSE(look_after(1h).empty());
    CHECK_FALSE(look_after(29s).empty());
    CHECK(look_after(1s).empty());
  }
  SECTION("without limit after a reboot, until it has been seen again") {
    boot("second");
    CHECK_FALSE(look_after(0s).empty());
    CHECK_THAT(look_after(24h), ContainsSubstring("before the last reboot"));
    start_rival();
    CHECK_FALSE(look_after(0s).empty());
    stop_rival();
    CHECK(look_after(30s).empty());
  }
  SECTION("unless the operator has enabled the backend, which yields only to one that is there") {
    boot("second");
    settings.effective["enabled"].origin = "config.toml";
    CHECK(look_after(0s).empty());
    start_rival();
    CHECK_FALSE(look_after(0s).empty());
  }
}

TEST_CASE_METHOD(RivalScene, "rivals: which device plugins are") {
  save_devices({config.state_dir, "gpu.example.com"},
               {{.device = {.hardware_id = "GPU-a", .name = "gpu-0-half"}}});
  const auto [resource, id, is_rival] = GENERATE(table<std::string, std::string, bool>({
      {"example.com/gpu", "GPU-a", true},
      {"example.com/gpu.shared", "GPU-a::1", true},
      {"example.com/gpu", "example0", true},
      {"example.com/gpu", "0000:04:00.0", true},
      {"example.com/hostdev", "0000:04:00.0", false},
      {"example.com/gpu", "gpu-0-half", false},
      {"example.com/gpu", "gpu-0", false},  // Ours, from before it was split.
  }));
  CAPTURE(resource, id);
  register_plugin(resource, {id});
  CHECK(look_after(0s).empty() != is_rival);
}

TEST_CASE_METHOD(RivalScene, "rivals: which CDI specs are") {
  config.mode = Mode::standalone;
  make_directories(config.cdi_dir / "a-directory.json");
  const auto [file, text, is_rival] = GENERATE(table<std::string, std::string, bool>({
      {"cdi/v.json", R"({"cdiVersion":"0.5.0","kind":"example.com/gpu"})", true},
      {"etc/cdi/v.yaml", "---\r\nkind:\t'example.com/gpu'  # ours\r\n", true},
      {"var/run/cdi/v.yaml", "kind: example.com/gpu", true},
      {"cdi/v.yaml", "kind: example.com/gpus\n", false},
      {"cdi/v.yaml", "kind: management.example.com/gpu\n", false},
      {"cdi/v.yaml.bak", "kind: example.com/gpu\n", false},
      {"cdi/polydra-gpu.example.com.json", R"({"kind":"example.com/gpu"})", false},
  }));
  CAPTURE(file, text);
  replace_file(dir.path / file, text, Sync::no);
  CHECK(look_after(0s).empty() != is_rival);
}

}  // namespace
}  // namespace polydra::core
