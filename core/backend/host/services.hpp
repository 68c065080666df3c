#pragma once

#include <polydra/backend.h>

#include <atomic>
#include <set>

#include "core/backend/protocol/channel.hpp"
#include "core/backend/protocol/payloads.hpp"
#include "core/base/guarded.hpp"
#include "core/base/path_watcher.hpp"

namespace polydra::core {

/// What stands behind the dra_host that a backend is given.
class HostServices {
 public:
  HostServices(Channel& channel, OpenRequest request);

  [[nodiscard]] dra_host* table() { return &table_; }

  /// Changes from here on need another scan, so they are announced again.
  void begin_scan(std::optional<TextMap> node_labels);
  [[nodiscard]] bool wants_node_labels() const { return wants_node_labels_; }
  /// Why changes to the hardware are noticed late.
  std::vector<std::string> degradations();

  /// The reason last given to set_error on this thread, which is then forgotten.
  static std::string take_error();
  static void set_error(const char* message);

 private:
  void log(std::int32_t level, const char* message);
  dra_status give_node_labels(const dra_label_sink* out);
  void watch(const char* path, std::uint32_t flags);
  void announce_change();
  void listen_if_deaf();

  Channel& channel_;
  const OpenRequest request_;
  dra_host table_;
  std::atomic<bool> change_announced_ = false;
  std::atomic<bool> wants_node_labels_ = false;

  std::mutex mutex_;
  std::optional<TextMap> node_labels_;
  std::set<std::pair<std::string, std::uint32_t>> watched_;
  bool hears_uevents_ = false;
  std::optional<std::string> uevent_failure_;
  Guarded<std::optional<std::string>> watch_shortage_;
  std::optional<PathWatcher> watcher_;
};

}  // namespace polydra::core
