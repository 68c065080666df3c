#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <set>
#include <thread>

#include "core/config/config.hpp"

namespace httplib {
class Server;
}

namespace polydra::core {

inline constexpr const char* metrics_type = "text/plain; version=0.0.4; charset=utf-8";

struct Page {
  std::string body;
  const char* type = "text/plain; charset=utf-8";
  int status = 200;
  TextMap headers{};
};

/// For /readyz: 503 if there are problems, and a line for each problem and note.
Page readiness_page(const std::vector<std::string>& problems,
                    const std::vector<std::string>& notes);

/// By path. Each is given the names of the query's parameters.
using Pages = std::map<std::string, std::function<Page(const std::set<std::string>&)>>;

/// Answers GET over plain HTTP, for probes, Prometheus and browsers.
class PageServer {
 public:
  PageServer(const Endpoint& endpoint, const Pages& pages);
  ~PageServer();

 private:
  std::unique_ptr<httplib::Server> server_;
  std::atomic<bool> ended_ = false;
  std::jthread thread_;
};

}  // namespace polydra::core
