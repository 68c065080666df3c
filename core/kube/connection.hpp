#pragma once

#include <functional>

#include "core/base/error.hpp"
#include "core/kube/credentials.hpp"

namespace polydra::core {

inline constexpr std::size_t max_response_size = 64 * mib;

/// The connection could not be made, or broke before the response was complete.
class ConnectionError : public Error {
 public:
  using Error::Error;
};

/// The server said nothing in time, so the connection may be dead without anyone having closed it.
class TimedOut : public ConnectionError {
 public:
  using ConnectionError::ConnectionError;
};

/// A connection whose peer only acknowledges packets looks healthy to TCP. Nothing but silence
/// gives it away, so no request waits longer than this for the next byte.
inline constexpr Duration usual_silence_limit = 55s;

struct Request {
  std::string method;
  std::string path;
  std::string body{};
  /// If set, takes a successful response's body as it arrives. Returning false ends the request.
  std::function<bool(std::string_view)> on_data{};
  /// By default JSON, or for PATCH a JSON merge patch.
  std::string content_type{};
  /// Whether it is sent again when the server asks for a wait.
  bool retried = true;
  std::string accept = "application/json";
  Duration silence_limit = usual_silence_limit;
  /// A watch does not count against the limit on connections, and may end in WatchInterrupted.
  bool is_watch = false;
};

struct Response {
  long status = 0;
  std::string body{};
  std::optional<Duration> retry_after{};
};

/// One connection to the API server, kept open between requests. For one thread at a time.
class Connection {
 public:
  explicit Connection(const ClusterAccess& access);
  ~Connection();

  /// Throws only if there is no response at all.
  Response perform(const Request& request, const Credentials& credentials, const CallContext& call);

 private:
  struct Handles;
  const ClusterAccess& access_;
  std::unique_ptr<Handles> handles_;
};

}  // namespace polydra::core
