#pragma once

#include <polydra/host.hpp>
#include <string>
#include <vector>

#include "tpu/rules/machine.hpp"
#include "tpu/settings.hpp"

namespace polydra::tpu {

/// Works out where containers find Google's vbar control agent, and checks that it answers there.
/// Not thread-safe.
class VbarMonitor {
 public:
  VbarMonitor(Host host, const Settings& settings) : host_(host), settings_(settings) {}

  /// Returns the URL for containers, which is empty if there is none. What would keep libtpu from
  /// the agent is only ever added to `problems`. Waits for a fraction of a second at most.
  std::string check(const Machine& machine, std::vector<std::string>& problems);

 private:
  [[nodiscard]] std::string find_url(bool is_needed, std::vector<std::string>& problems) const;
  [[nodiscard]] bool answers(const std::string& url) const;
  void open_socket_to_all(std::vector<std::string>& problems) const;

  Host host_;
  const Settings& settings_;
  bool was_silent_ = false;
};

}  // namespace polydra::tpu
