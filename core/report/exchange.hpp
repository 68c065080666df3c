// How a command gets the report of a running agent: it connects to a socket in state_dir, and
// reads.
#pragma once

#include <functional>
#include <mutex>
#include <thread>

#include "core/report/report.hpp"
#include "core/util/files.hpp"

namespace polydra::core {

/// Nothing if no agent is running with this state_dir. Throws if one is, but does not answer.
std::optional<NodeReport> ask_running_agent(const fs::path& state_dir);

class ReportServer {
 public:
  ReportServer(fs::path state_dir, std::function<NodeReport()> report);
  ~ReportServer();

  /// Listens again if the socket is gone, as it is when an overlapping agent took it over and left.
  void keep_listening();

 private:
  void listen();
  void answer_all(const std::stop_token& stop);

  const fs::path state_dir_;
  const std::function<NodeReport()> report_;
  Fd socket_;
  std::optional<FileStamp> stamp_;
  std::jthread thread_;
};

}  // namespace polydra::core
