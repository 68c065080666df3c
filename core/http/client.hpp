// The HTTP client for the API server and for the cloud. Only client.cpp sees libcurl.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "core/base/clock.hpp"
#include "core/base/error.hpp"
#include "core/base/files.hpp"

namespace polydra::core {

inline constexpr std::size_t max_response_size = 64 * mib;

/// The connection could not be made, or broke before the response was complete.
class ConnectionError : public Error {
 public:
  using Error::Error;
};

/// The server sent nothing in time, so the connection may be dead without anyone having closed it.
class TimedOut : public ConnectionError {
 public:
  using ConnectionError::ConnectionError;
};

/// A connection whose peer only acknowledges packets looks healthy to TCP. Only its silence
/// shows the fault, so no request waits longer than this for the next byte.
inline constexpr Duration usual_silence_limit = 55s;

struct Request {
  std::string method;
  std::string path;
  std::string body{};
  /// If set, takes a successful response's body as it arrives. Returning false ends the request.
  std::function<bool(std::string_view)> on_data{};
  /// By default JSON, or for PATCH a JSON merge patch.
  std::string content_type{};
  /// Whether ApiClient sends the request again after a Retry-After.
  bool retried = true;
  std::string accept = "application/json";
  Duration silence_limit = usual_silence_limit;
  /// A watch does not count against ApiClient's limit on connections, and may be interrupted.
  bool is_watch = false;
  /// Further header lines.
  std::vector<std::string> headers{};
};

struct Response {
  long status = 0;
  std::string body{};
  std::optional<Duration> retry_after{};
};

/// All but the token are in PEM form. Any of them may be empty.
struct Credentials {
  /// The certificate authorities to trust.
  std::string authority{};
  /// A bearer token. As in kubectl, it is sent only over TLS.
  std::string token{};
  std::string certificate{};
  std::string key{};
  bool operator==(const Credentials&) const = default;
};

struct ClientOptions {
  /// What error messages call the server, such as "the API server".
  std::string peer;
  /// Each request's path is appended to this URL.
  std::string url;
  /// The result of proxy_for. Nothing leaves the choice to libcurl, which reads the environment.
  std::optional<std::string> proxy = "";
  /// The name to verify the server's certificate for, if not the URL's host.
  std::string tls_server_name{};
  bool skip_tls_verify = false;
  /// If false, only `ca_file` or the credentials' authority is trusted.
  bool trusts_system_authorities = true;
  std::string ca_file{};
  std::string program = "polydra";
};

/// One connection to one server, kept open between requests. It follows no redirects. For one
/// thread at a time.
class HttpClient {
 public:
  explicit HttpClient(ClientOptions options);
  ~HttpClient();

  /// Throws only if there is no complete response. Any HTTP status is returned.
  Response perform(const Request& request, const CallContext& call,
                   const Credentials& credentials = {});

 private:
  struct Handles;
  const ClientOptions options_;
  std::unique_ptr<Handles> handles_;
};

/// Whether the URL is https, or http to a loopback address, and has no user, query or fragment.
bool is_safe_for_tokens(const std::string& url);

}  // namespace polydra::core
