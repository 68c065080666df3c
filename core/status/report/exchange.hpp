// The agent serves its node report to commands, as JSON on a Unix socket in state_dir.
#pragma once

#include <functional>

#include "core/base/acceptor.hpp"
#include "core/base/degradation.hpp"
#include "core/base/files.hpp"
#include "core/status/report/report.hpp"

namespace polydra::core {

/// Returns nothing if no agent runs with this state_dir. Throws if one runs but does not answer.
std::optional<NodeReport> ask_running_agent(const fs::path& state_dir);

class ReportServer {
 public:
  ReportServer(fs::path state_dir, std::function<NodeReport()> report);
  ~ReportServer();

  /// Listens again if the socket is gone, which happens when a second agent replaces it and exits.
  /// If that fails, reports a degradation and returns false.
  bool keep_listening();

 private:
  void listen();
  void answer(const Fd& client);

  const fs::path state_dir_;
  const std::function<NodeReport()> report_;
  std::optional<FileStamp> stamp_;
  Degradation unreachable_{"the socket for commands"};
  std::optional<Acceptor> acceptor_;
};

}  // namespace polydra::core
