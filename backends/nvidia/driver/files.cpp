#include "nvidia/driver/files.hpp"

#include <sys/utsname.h>

#include <algorithm>
#include <polydra/common/sysfs.hpp>

#include "nvidia/linker/elf.hpp"

namespace polydra::nvidia {
namespace {

/// Programs open these by name, whether or not the machine has such a link.
const std::multimap<std::string, std::string>& fixed_aliases() {
  static const std::multimap<std::string, std::string> aliases{
      {"libcuda", "libcuda.so"},
      {"libnvidia-opticalflow", "libnvidia-opticalflow.so"},
      {"libGLX_nvidia", "libGLX_indirect.so.0"}};
  return aliases;
}

class FileFinder {
 public:
  FileFinder(const Driver& driver, std::string version)
      : root_(driver.root), nvml_(driver.nvml), version_(std::move(version)) {}

  DriverFiles run(const Host& host) {
    add_libraries();
    for (const char* name : {"smi", "debugdump", "persistenced", "cuda-mps-control",
                             "cuda-mps-server", "imex", "imex-ctl"}) {
      if (const auto path = root_.find_program(std::string("nvidia-") + name))
        add(files_.others, *path, *path);
    }
    add_firmware(host);
    add_graphics_files();
    add_sockets();
    return std::move(files_);
  }

 private:
  bool add(FileMounts& mounts, const Path& in_container, const Path& source) const {
    const auto real = root_.resolve(source);
    if (real) mounts.emplace(in_container, root_.on_machine(*real));
    return real.has_value();
  }

  /// Returns whether the directory has any.
  bool add_matches(const Path& directory, const std::string& pattern, const Path& in_container) {
    bool found = false;
    for (const auto& name : root_.matches(directory, pattern))
      found = add(files_.others, in_container / name, directory / name) || found;
    return found;
  }

  void add_libraries() {
    auto directories = root_.library_directories();
    if (std::ranges::count(directories, nvml_.parent_path()) == 0)
      directories.push_back(nvml_.parent_path());
    add_library(nvml_);
    files_.watched.insert(root_.local(nvml_.parent_path()));
    for (const auto& top : directories) {
      for (const auto& directory : {top, top / "vdpau"}) {
        for (const auto& name : root_.matches(directory, "*.so.*")) {
          const auto real = is_drivers(name) ? root_.resolve(directory / name) : std::nullopt;
          if (real) add_library(*real);
        }
      }
      for (const auto& directory :
           {top / "nvidia/xorg", top / "xorg/modules/drivers", top / "xorg/modules/extensions"}) {
        add_matches(directory, "nvidia_drv.so", directory);
        add_matches(directory, "libglxserver_nvidia.so*", directory);
      }
    }
  }

  // A few libraries have version numbers of their own.
  [[nodiscard]] bool is_drivers(const std::string& name) const {
    return name.ends_with(".so." + version_) || name.starts_with("libnvidia-egl-") ||
           name.starts_with("libnvidia-nvvm70.");
  }

  void add_library(const Path& file) {
    if (files_.libraries.contains(file)) return;
    const auto soname =
        read_soname(common::Descriptor(::open(root_.local(file).c_str(), O_RDONLY | O_CLOEXEC)));
    if (!soname) return;
    const auto directory = file.parent_path();
    const auto name = file.filename().string();
    const auto stem = name.substr(0, name.find(".so"));
    std::set<std::string> names{name};
    if (!soname->empty()) names.insert(Path(*soname).filename());
    if (root_.resolve(directory / (stem + ".so")) == file) names.insert(stem + ".so");
    for (auto [alias, end] = fixed_aliases().equal_range(stem); alias != end; ++alias)
      names.insert(alias->second);
    for (const auto& one : names) files_.libraries.emplace(directory / one, root_.on_machine(file));
    if (stem == "libnvidia-allocator")
      add(files_.others, directory / "gbm/nvidia-drm_gbm.so", file);
    if (stem == "libcuda") files_.libcuda_directory = directory;
  }

  void add_firmware(const Host& host) {
    utsname kernel{};
    ::uname(&kernel);
    const Path usual = "/lib/firmware";
    const Path custom =
        common::read_attribute(host.machine_path("/sys/module/firmware_class/parameters/path"))
            .value_or("");
    // This is the order in which the kernel looks.
    for (const auto& top : {custom, usual / "updates" / kernel.release, usual / "updates",
                            usual / kernel.release, usual}) {
      const auto directory = top / "nvidia" / version_;
      if (top.is_absolute() && add_matches(directory, "gsp*.bin", directory)) return;
    }
  }

  void add_graphics_files() {
    struct Kind {
      const char* directory;
      const char* pattern;
      Path top_in_container;
    };
    for (const auto& [directory, pattern, top_in_container] :
         {Kind{"glvnd/egl_vendor.d", "10_nvidia.json", "/usr/share"},
          Kind{"egl/egl_external_platform.d", "*_nvidia_*.json", "/usr/share"},
          Kind{"nvidia", "nvoptix.bin", "/usr/share"},
          Kind{"X11/xorg.conf.d", "*nvidia*.conf", "/usr/share"},
          Kind{"vulkan/icd.d", "nvidia_*.json", "/etc"},
          Kind{"vulkan/implicit_layer.d", "nvidia_*.json", "/etc"},
          Kind{"OpenCL/vendors", "nvidia.icd", "/etc"}}) {
      for (const Path top : {"/etc", "/usr/local/share", "/usr/share", "/"})
        add_matches(top / directory, pattern, top_in_container / directory);
    }
  }

  void add_sockets() {
    for (const char* name : {"nvidia-persistenced/socket", "nvidia-fabricmanager/socket"}) {
      if (!add_socket(Path("/run") / name)) add_socket(Path("/var/run") / name);
      files_.watched.insert(root_.local(Path("/run") / name));
    }
  }

  // A daemon's own user may write its directory, and must not get anything else mounted writable.
  bool add_socket(const Path& path) {
    const auto directory = root_.resolve(path.parent_path());
    const auto real = root_.resolve(path);
    return real && real == directory.value_or("") / path.filename() &&
           common::is_node(root_.local(*real)) && add(files_.sockets, path, path);
  }

  const DriverRoot& root_;
  const Path nvml_;
  const std::string version_;
  DriverFiles files_;
};

}  // namespace

DriverFiles find_driver_files(const Host& host, const Driver& driver, const std::string& version) {
  return FileFinder(driver, version).run(host);
}

}  // namespace polydra::nvidia
