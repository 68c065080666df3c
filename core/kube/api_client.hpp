#pragma once

#include <condition_variable>
#include <nlohmann/json_fwd.hpp>

#include "core/base/error.hpp"
#include "core/kube/credentials.hpp"
#include "core/kube/json_filter.hpp"

namespace polydra::core {

/// The API server answered with a status other than success.
class ApiError : public Error {
 public:
  ApiError(const Request& request, const Response& response);

  [[nodiscard]] long status() const { return status_; }
  /// The named object does not exist, as opposed to its whole kind, or a proxy's route to it.
  [[nodiscard]] bool is_missing_object() const { return status_ == 404 && names_object_; }
  /// The authorizer refused a request for one object, as opposed to an admission policy or webhook.
  [[nodiscard]] bool is_denied_by_authorizer() const {
    return status_ == 403 && names_object_ && causes_.empty();
  }
  /// Whether the Status has this cause, such as FieldValueForbidden for status.devices.
  [[nodiscard]] bool has_cause(const std::string& reason, const std::string& field) const;
  [[nodiscard]] bool has_causes() const { return !causes_.empty(); }

 private:
  long status_;
  bool names_object_ = false;
  /// Each is a reason and a field. They are read only from a Status in JSON.
  std::vector<std::pair<std::string, std::string>> causes_;
};

/// Another request has timed out, so the watch's connection, which is as old, was given up.
class WatchInterrupted : public ConnectionError {
 public:
  using ConnectionError::ConnectionError;
};

struct RateLimit {
  double per_second = 0;
  std::int64_t burst = 1;
  /// Requests in flight at once, not counting watches.
  std::size_t connections = 8;
};

/// Takes a list's items one at a time, as they arrive.
struct ListReader {
  Selection selection{};
  /// Before the first item, and again if the list expires between pages and starts over.
  std::function<void()> on_start = [] {};
  /// It runs while the list holds a connection, and so should make no request itself.
  std::function<void(const nlohmann::json&)> on_item = [](const nlohmann::json&) {};
};

/// Speaks HTTP to the API server from any thread: keeps connections, renews credentials, and waits
/// when told to. A load balancer that fails over kills all connections without closing any, so
/// when one fails the idle ones are discarded, and a timeout also interrupts the watches.
class ApiClient {
 public:
  /// Called for each request that was sent, with the status, which is 0 if there was no answer.
  using RequestObserver = std::function<void(const Request&, long status)>;

  ApiClient(ClusterAccess access, RateLimit limit, RequestObserver observer = {});

  /// The response's body. Throws ApiError at any status but success.
  std::string send(const Request& request, const CallContext& call);
  /// The response's object, of which only the selected fields are ever held.
  nlohmann::json fetch(Request request, const CallContext& call, const Selection& selection = {});
  nlohmann::json get(const std::string& path, const CallContext& call,
                     const Selection& selection = {});

  /// Returns the list's resourceVersion.
  std::string list(const std::string& path_and_query, const CallContext& call,
                   const ListReader& reader);

  /// Posts a review, such as a TokenReview, in version v1 of its group, and returns its status.
  nlohmann::json review(const std::string& group, const std::string& kind,
                        const nlohmann::json& spec, const CallContext& call, bool retried = true);

 private:
  nlohmann::json fetch_through(JsonFilter& filter, Request request, const CallContext& call);
  Response exchange(const Request& request, const Credentials& credentials,
                    const CallContext& call);
  std::unique_ptr<HttpClient> borrow(const Request& request, const CallContext& call);
  void give_back(const Request& request, std::unique_ptr<HttpClient> connection);
  std::stop_source generation();
  void discard_idle();
  void pace(const CallContext& call);

  const ClusterAccess access_;
  const RateLimit limit_;
  const RequestObserver observer_;
  CredentialSource credentials_;

  std::mutex mutex_;
  std::condition_variable_any returned_;
  std::vector<std::unique_ptr<HttpClient>> idle_;
  /// These are kept apart, so that a watch never takes the open connection that a pod's start would
  /// use.
  std::vector<std::unique_ptr<HttpClient>> between_watches_;
  /// Shared by all requests since the last timeout. The next timeout among them stops it.
  std::stop_source generation_;
  std::size_t borrowed_ = 0;
  TimePoint paid_until_{};
};

/// Percent-encoded for a query string.
std::string url_encoded(std::string_view text);

}  // namespace polydra::core
