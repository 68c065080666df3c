#pragma once

#include <openssl/types.h>

#include <memory>

#include "core/base/clock.hpp"
#include "core/base/files.hpp"
#include "core/base/guarded.hpp"
#include "core/base/worker.hpp"

namespace polydra::core {

/// The certificate chain and private key of metrics.tls_certificate and metrics.tls_key, which are
/// read again when they change. For one thread.
class KeyPairFiles {
 public:
  /// Throws, naming the setting and the file, unless the two are PEM and belong together.
  KeyPairFiles(fs::path certificate, fs::path key);

  /// Presents the last pair that was usable.
  [[nodiscard]] bool present_on(SSL* connection);

 private:
  struct Pair;
  void load_if_changed();
  void reload();

  const fs::path certificate_;
  const fs::path key_;
  Guarded<std::shared_ptr<const Pair>> pair_;
  std::pair<std::optional<FileStamp>, std::optional<FileStamp>> stamps_;
  TimePoint next_check_{};
  log::WarningDeduper warnings_;
  /// A stalled disk must not hold up the one thread that serves all connections.
  BackgroundJob reloading_{[this] { reload(); }};
};

}  // namespace polydra::core
