#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <polydra/host.hpp>
#include <string>
#include <thread>
#include <vector>

#include "tpu/http/client.hpp"
#include "tpu/rules/metadata.hpp"

namespace polydra::tpu {

/// Keeps asking the metadata server on a thread of its own, and tells the host of each change.
class MetadataWatcher {
 public:
  struct Report {
    Answers answers;      ///< The latest answer for each path. A failure does not clear it.
    std::string failure;  ///< Empty if the last round was answered in full.
  };

  /// Returns after the first round of requests, or after a short wait for it.
  MetadataWatcher(Host host, std::string server, std::vector<std::string> paths);

  /// Takes effect with the next round.
  void ask_for(std::vector<std::string> paths);

  [[nodiscard]] Report report() const;

 private:
  void run(const std::stop_token& stop);
  /// Returns what went wrong, if anything. Unless `refresh` is set, it skips the attributes of the
  /// slice that have been answered before.
  std::string ask_round(const HttpClient& get, bool refresh);
  void note_answer(const std::string& path, const std::string& body);
  void finish_round(const std::string& failure);

  Host host_;
  std::string server_;

  mutable std::mutex mutex_;
  std::condition_variable round_finished_;
  std::vector<std::string> paths_;
  Report report_;
  bool awaited_ = true;  ///< The constructor is waiting, so the host needs no telling.

  std::jthread thread_;  ///< Declared last, so that it ends before the members it uses.
};

}  // namespace polydra::tpu
