#include "controller/configs/agent_mounts.hpp"

#include "core/base/files.hpp"

namespace polydra::controller {
namespace {

HostMount under_root(const HostPaths& paths, const char* name, const std::string& path,
                     HostMount::Access access, bool created) {
  return {name, (paths.root == "/" ? "" : paths.root) + path, "/host" + path, access, created};
}

}  // namespace

std::optional<HostMount> tpu_env_source(const AgentSpec& agent) {
  const auto& file = agent.needs.tpu_env_file;
  if (file.empty() || agent.paths.creates_tpu_directories) return std::nullopt;
  return under_root(agent.paths, "tpu-env-source", file.substr(0, file.find('/', 1)),
                    HostMount::Access::read, true);
}

std::vector<HostMount> host_mounts(const AgentSpec& agent) {
  using enum HostMount::Access;
  const auto& paths = agent.paths;
  const auto& needs = agent.needs;
  std::vector<HostMount> mounts{
      {.name = "state", .path = paths.state, .created = true},
      {.name = "cdi", .path = paths.cdi, .created = true},
      {.name = "kubelet", .path = paths.kubelet, .access = read, .follows_host = true}};
  const auto add_under_root = [&](const char* name, const std::string& path,
                                  HostMount::Access access, bool created = false) {
    mounts.push_back(under_root(paths, name, path, access, created));
  };
  add_under_root("dev", "/dev", read);
  add_under_root("sys", "/sys", read);
  if (agent.dra) {
    mounts.push_back(
        {.name = "kubelet-plugins", .path = paths.kubelet + "/plugins", .follows_host = true});
    mounts.push_back({"kubelet-registrar", paths.kubelet + "/plugins_registry"});
  } else {
    mounts.push_back({"kubelet-device-plugins", device_plugins_dir});
  }
  // Its parent, so that it need not exist yet: /usr is often read-only.
  if (!paths.backends.empty())
    mounts.push_back(
        {"host-backends", core::fs::path(paths.backends).parent_path(), "/host-backends", read});
  if (!paths.features.empty())
    mounts.push_back(
        {.name = "features", .path = paths.features, .at = "/features", .created = true});
  if (!needs.tpu_logs.empty()) {
    if (paths.creates_tpu_directories)
      add_under_root("tpu-env", core::fs::path(needs.tpu_env_file).parent_path(), read, true);
    mounts.push_back({.name = "tpu-logs",
                      .path = needs.shares_tmp ? "/tmp" : needs.tpu_logs,
                      .created = !needs.shares_tmp});
  }
  if (needs.tunes_network) add_under_root("proc-sys-net", "/proc/sys/net", write);
  if (needs.tunes_modules) add_under_root("sys-module", "/sys/module", write);
  if (needs.resets_chips) add_under_root("proc-driver", "/proc/driver", read);
  if (!needs.fake_control.empty())
    mounts.push_back({.name = "fake-control", .path = needs.fake_control, .created = true});
  return mounts;
}

}  // namespace polydra::controller
