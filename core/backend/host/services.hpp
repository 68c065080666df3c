#pragma once

#include <polydra/backend.h>

#include <atomic>

#include "core/backend/host/change_watch.hpp"
#include "core/backend/protocol.hpp"

namespace polydra::core {

/// Implements the dra_host that a backend is given.
class HostServices {
 public:
  HostServices(Channel& channel, ChangeWatch& changes, OpenRequest request,
               std::uint32_t abi_minor);

  [[nodiscard]] dra_host* table() { return &table_; }

  /// Changes from here on need another scan, so they are announced again.
  void begin_scan(std::optional<TextMap> node_labels);
  [[nodiscard]] bool wants_node_labels() const { return wants_node_labels_; }
  /// Why the backend wants a new process, if it does.
  std::optional<std::string> restart_reason();

  /// The reason last given to set_error on this thread, which is then forgotten.
  static std::string take_error();
  static void set_error(const char* message);

 private:
  void log(std::int32_t level, const char* message);
  dra_status give_node_labels(const dra_label_sink* out);
  void watch(const char* path, std::uint32_t flags);
  void ask_for_restart(const char* reason);

  Channel& channel_;
  ChangeWatch& changes_;
  const OpenRequest request_;
  dra_host table_;
  std::atomic<bool> wants_node_labels_ = false;

  std::mutex mutex_;
  std::optional<TextMap> node_labels_;
  std::optional<std::string> restart_reason_;
};

}  // namespace polydra::core
