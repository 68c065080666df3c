// Reads the CDI settings from container runtimes' configuration. Paths are host paths, and are read
// under `root`. Each function throws if a file cannot be read or parsed.
#pragma once

#include "core/base/files.hpp"

namespace polydra::core {

struct CdiSettings {
  /// These two are unset if the files leave them at the runtime's default.
  std::optional<bool> enabled{};
  std::optional<std::vector<std::string>> spec_dirs{};
  /// The last file that sets each of them.
  fs::path enabled_in{};
  fs::path spec_dirs_in{};
};

inline constexpr const char* default_containerd_socket = "/run/containerd/containerd.sock";

struct ContainerdSettings {
  /// Up to 1.7 an imported file replaces a plugin's whole table; from 2.0 it changes single keys.
  CdiSettings up_to_1_7{};
  CdiSettings from_2_0{};
  /// The version of the file format. 3 and later are for containerd 2.
  std::int64_t version = 1;
  /// The file that disables the CRI plugin, if one does.
  fs::path cri_disabled_in{};
  std::string address = default_containerd_socket;
};

/// The table that holds enable_cdi in that version of the format.
std::string containerd_table(std::int64_t version);

ContainerdSettings containerd_settings(const fs::path& root, const fs::path& file);
CdiSettings crio_settings(const fs::path& root);
CdiSettings podman_settings(const fs::path& root);
CdiSettings docker_settings(const fs::path& root, const fs::path& file);

/// Reads containerRuntimeEndpoint from a kubelet's file and drop-in directory. Either may be empty.
std::string configured_endpoint(const fs::path& root, const fs::path& file,
                                const fs::path& drop_ins);

inline fs::path under(const fs::path& root, const fs::path& path) {
  return root / path.relative_path();
}

}  // namespace polydra::core
