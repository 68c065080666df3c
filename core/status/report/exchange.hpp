// How a command gets the report of a running agent: it connects to a socket in state_dir, and
// reads.
#pragma once

#include <functional>

#include "core/base/acceptor.hpp"
#include "core/base/degradation.hpp"
#include "core/base/files.hpp"
#include "core/status/report/report.hpp"

namespace polydra::core {

/// Nothing if no agent is running with this state_dir. Throws if one is, but does not answer.
std::optional<NodeReport> ask_running_agent(const fs::path& state_dir);

class ReportServer {
 public:
  ReportServer(fs::path state_dir, std::function<NodeReport()> report);
  ~ReportServer();

  /// Listens again if the socket is gone, as it is when an overlapping agent took it over and left.
  /// False if it cannot, which is a degradation.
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
