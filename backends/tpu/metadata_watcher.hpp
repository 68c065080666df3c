#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <polydra/host.hpp>
#include <string>
#include <thread>
#include <vector>

#include "tpu/http_client.hpp"
#include "tpu/rules/metadata.hpp"

namespace polydra::tpu {

/// Keeps asking the metadata server on a thread of its own, and tells the host of each change.
class MetadataWatcher {
 public:
  struct Report {
    Answers answers;      ///< The latest for each path, which outlasts a failure.
    std::string failure;  ///< Empty if the last round was answered in full.
  };

  /// Returns after the first round of questions, or after a short wait for it.
  MetadataWatcher(Host host, std::string server, std::vector<std::string> paths);

  /// Takes effect with the next round.
  void ask_for(std::vector<std::string> paths);

  [[nodiscard]] Report report() const;

 private:
  void run(const std::stop_token& stop);
  /// Returns what went wrong, if anything.
  std::string ask_round(HttpClient& client);
  void note_answer(const std::string& path, const std::string& body);
  void finish_round(const std::string& failure);

  Host host_;
  std::string server_;

  mutable std::mutex mutex_;
  std::condition_variable_any round_finished_;
  std::vector<std::string> paths_;
  Report report_;
  bool awaited_ = true;  ///< The constructor is waiting, so the host needs no telling.

  std::jthread thread_;  ///< Last, so that it ends before what it uses.
};

}  // namespace polydra::tpu
