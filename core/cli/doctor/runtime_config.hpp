// What container runtimes' own files say of CDI. Paths are as the machine sees them, and are read
// under `root`. Each function throws if a file cannot be read or parsed.
#pragma once

#include "core/base/files.hpp"

namespace polydra::core {

struct CdiSettings {
  /// Nothing where the files leave it to the runtime's default.
  std::optional<bool> enabled{};
  std::optional<std::vector<std::string>> spec_dirs{};
  /// The file that has the last word on each.
  fs::path enabled_in{};
  fs::path spec_dirs_in{};
  /// All that were read.
  std::vector<fs::path> files{};
};

inline constexpr const char* usual_containerd_socket = "/run/containerd/containerd.sock";

struct ContainerdSettings {
  /// Up to 1.7 an imported file replaces a plugin's whole table; from 2.0 it changes single keys.
  CdiSettings up_to_1_7{};
  CdiSettings from_2_0{};
  /// Of the file's format. 3 and later are for containerd 2.
  std::int64_t version = 1;
  /// The file that disables the plugin that the kubelet talks to, if one does.
  fs::path cri_disabled_in{};
  std::string address = usual_containerd_socket;
};

/// The table that holds enable_cdi in that version of the format.
std::string containerd_table(std::int64_t version);

ContainerdSettings containerd_settings(const fs::path& root, const fs::path& file);
CdiSettings crio_settings(const fs::path& root);
CdiSettings podman_settings(const fs::path& root);
CdiSettings docker_settings(const fs::path& root, const fs::path& file);

/// The runtime's endpoint by a kubelet's file and its drop-in directory, of which each may be "".
std::string configured_endpoint(const fs::path& root, const fs::path& file,
                                const fs::path& drop_ins);

inline fs::path under(const fs::path& root, const fs::path& path) {
  return root / path.relative_path();
}

}  // namespace polydra::core
