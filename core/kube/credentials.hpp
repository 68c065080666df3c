#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "core/http/client.hpp"
#include "core/kube/kubeconfig.hpp"

namespace polydra::core {

/// Keeps credentials current as files rotate and an exec plugin's answers expire.
class CredentialSource {
 public:
  explicit CredentialSource(ClusterAccess access) : access_(std::move(access)) {}

  std::shared_ptr<const Credentials> current(TimePoint deadline, const std::stop_token& stop);

  /// The server refused these, so the next call reads the files or runs the plugin again.
  void reject(const std::shared_ptr<const Credentials>& refused);

 private:
  std::string content_of(const Secret& secret);
  Credentials read_files();
  void run_plugin(const std::string& authority, TimePoint deadline, const std::stop_token& stop);

  const ClusterAccess access_;
  std::mutex mutex_;
  std::shared_ptr<const Credentials> current_;
  TimePoint reread_at_{};
  struct LastRead {
    std::string content;
    /// The file has been unreadable or empty since, and the log has said so.
    bool stale = false;
  };
  std::map<fs::path, LastRead> last_read_;
  std::optional<Credentials> from_plugin_;
  std::optional<std::time_t> plugin_expiry_;
};

}  // namespace polydra::core
