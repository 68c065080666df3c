// Uses what ABI 1.1 has for GPUs and the fake backend does not. The files that it reads and writes
// are in host_root.
#include <fstream>
#include <polydra/backend.hpp>

namespace {

class GpuLike {
 public:
  static void describe(polydra::Description out) {
    out.identity({.driver_name = "gpu.example.com",
                  .version = "1.0.0",
                  .cdi_kind = "example.com/gpu",
                  .resource_name = "example.com/gpu",
                  .concurrent = true,
                  .keeps_open = true});
    out.yield_to("example.com/gpu*");
    out.config_kind("example.com/v1", "GpuConfig");
    out.parameter({"sharing.interval", polydra::Type::string, "Default", ""});
  }

  explicit GpuLike(polydra::Host host)
      : host_(host), version_(word_in("version")), handle_(host.machine_path("/handle")) {
    if (std::filesystem::exists(host.machine_path("/log/opened")))
      std::ofstream(host.machine_path("/log/opened"), std::ios::app) << "opened\n";
    host.watch_writes(host.machine_path("/"));
  }

  void enumerate(polydra::DeviceSink out) const {
    if (const auto now = word_in("version"); now != version_)
      host_.restart("the driver is now " + now);
    out.needs(polydra::Access::write, "/mode", "to switch modes");
    if (!word_in("refuse").empty()) throw std::runtime_error("the driver refuses");
    out.configured_away("GPU-a*");
    const bool is_split = !word_in("split").empty();
    out.device({.hardware_id = is_split ? "GPU-a/half" : "GPU-a",
                .name = is_split ? "gpu-0-half" : "gpu-0",
                .driver_version = version_,
                .may_share = true});
  }

  static void edits(const polydra::Claim& claim, polydra::EditSink out) {
    out.for_device(0);
    // These have the numbers of /dev/null, and exist on no host.
    out.node({.path = "/dev/gpu/open", .type = 'c', .major = 1, .minor = 3, .mode = 0666});
    out.node(
        {.path = "/dev/gpu/render", .type = 'c', .major = 1, .minor = 3, .mode = 0660, .gid = 44});
    out.group(44);
    for (const auto& [name, value] : claim.devices[0].parameters)
      out.env(name == "kind" ? "GPU_KIND" : "GPU_INTERVAL", value);
  }

  void adopt(polydra::AdoptionSink out) const {
    const auto holder = word_in("old-share");
    if (holder.empty()) return;
    out.holder(holder);
    out.device("gpu-0", "gpu");
    out.cdi_id("example.com/old=" + holder, "old.json");
    out.share("");
  }

  /// Notes how many processes have the handle open, which is what would make a real reset fail.
  void reset_devices(const polydra::Claim& /*claim*/) const {
    namespace fs = std::filesystem;
    int users = 0;
    std::error_code gone;
    for (const auto& process : fs::directory_iterator("/proc")) {
      if (process.is_symlink(gone)) continue;
      for (fs::directory_iterator fd(process.path() / "fd", gone), end; !gone && fd != end;
           fd.increment(gone)) {
        std::error_code closed;
        users += fs::read_symlink(*fd, closed) == host_.machine_path("/handle") ? 1 : 0;
      }
    }
    std::ofstream(host_.machine_path("/reset")) << users;
  }

  void diagnose_node(polydra::FindingSink out) const {
    if (version_.empty()) out.failure("the driver is not loaded", "Load it.");
  }

 private:
  [[nodiscard]] std::string word_in(const char* file) const {
    std::string word;
    std::ifstream(host_.machine_path(file)) >> word;
    return word;
  }

  polydra::Host host_;
  std::string version_;
  std::ifstream handle_;
};

}  // namespace

POLYDRA_BACKEND(GpuLike)
