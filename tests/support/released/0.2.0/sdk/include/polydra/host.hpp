#pragma once

#include <polydra/backend.h>

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>

namespace polydra {

/// What the host offers. Cheap to copy, usable from any thread, valid while the backend lives.
class Host {
 public:
  using Labels = std::map<std::string, std::string>;

  explicit Host(const dra_host* host) : host_(host) {}

  [[nodiscard]] std::string backend_name() const { return host_->backend_name; }
  [[nodiscard]] std::string driver_name() const { return host_->driver_name; }
  [[nodiscard]] std::string node_name() const { return host_->node_name; }
  [[nodiscard]] std::filesystem::path state_dir() const { return host_->state_dir; }
  [[nodiscard]] std::filesystem::path plugin_dir() const { return host_->plugin_dir; }
  [[nodiscard]] bool read_only() const { return (host_->flags & DRA_HOST_READ_ONLY) != 0; }
  /// The x of the newest ABI 1.x that the host understands.
  [[nodiscard]] std::uint32_t abi_minor() const {
    return DRA_HAS(dra_host, host_, abi_minor) ? host_->abi_minor : 0;
  }

  /// Where this process sees a path of the machine, such as "/dev/accel0".
  [[nodiscard]] std::filesystem::path machine_path(const std::filesystem::path& path) const {
    return host_->host_root / path.relative_path();
  }

  [[nodiscard]] std::optional<std::string> setting(const char* name) const {
    const char* value = host_->setting(host_, name);
    return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
  }
  [[nodiscard]] std::optional<std::int64_t> int_setting(const char* name) const {
    const auto value = setting(name);
    return value ? std::optional<std::int64_t>(std::stoll(*value)) : std::nullopt;
  }
  [[nodiscard]] std::optional<bool> bool_setting(const char* name) const {
    const auto value = setting(name);
    return value ? std::optional(*value == "true") : std::nullopt;
  }

  /// Returns nothing until the node's labels are known.
  [[nodiscard]] std::optional<Labels> node_labels() const {
    Labels labels;
    const dra_label_sink sink{sizeof sink, &labels, add_label};
    if (host_->node_labels(host_, &sink) != DRA_OK) return std::nullopt;
    return labels;
  }

  void watch(const std::filesystem::path& path) const { host_->watch(host_, path.c_str(), 0); }
  void watch_writes(const std::filesystem::path& path) const {
    host_->watch(host_, path.c_str(), DRA_WATCH_WRITES);
  }
  void changed() const { host_->changed(host_); }
  /// Asks for a new process. A host of ABI 1.0 cannot give one, so the operator is asked instead.
  void restart(const std::string& reason) const {
    if (DRA_HAS(dra_host, host_, restart)) {
      host_->restart(host_, reason.c_str());
    } else {
      warn(reason + "; restart the agent");
    }
  }

  void debug(const std::string& text) const { host_->log(host_, DRA_LOG_DEBUG, text.c_str()); }
  void info(const std::string& text) const { host_->log(host_, DRA_LOG_INFO, text.c_str()); }
  void warn(const std::string& text) const { host_->log(host_, DRA_LOG_WARNING, text.c_str()); }
  void error(const std::string& text) const { host_->log(host_, DRA_LOG_ERROR, text.c_str()); }

 private:
  static void add_label(const dra_label_sink* out, const char* key, const char* value) noexcept {
    static_cast<Labels*>(out->context)->emplace(key, value);
  }

  const dra_host* host_;
};

}  // namespace polydra
