#pragma once

#include <condition_variable>
#include <nlohmann/json_fwd.hpp>

#include "core/kube/connection.hpp"
#include "core/util/error.hpp"

namespace polydra::core {

/// The API server answered, and the answer was no.
class ApiError : public Error {
 public:
  ApiError(const Request& request, const Response& response);

  [[nodiscard]] long status() const { return status_; }
  /// That very object does not exist, as opposed to its whole kind, or a proxy's route to it.
  [[nodiscard]] bool is_missing_object() const { return status_ == 404 && names_object_; }
  /// The authorizer refused a request for one object, as opposed to an admission policy or webhook.
  [[nodiscard]] bool is_denied_by_authorizer() const {
    return status_ == 403 && names_object_ && causes_.empty();
  }
  /// Whether the Status has this cause, such as FieldValueForbidden for status.devices.
  [[nodiscard]] bool has_cause(const std::string& reason, const std::string& field) const;

 private:
  long status_;
  bool names_object_ = false;
  /// Each is a reason and a field. They are read only from a Status in JSON.
  std::vector<std::pair<std::string, std::string>> causes_;
};

struct RateLimit {
  double per_second = 0;
  std::int64_t burst = 1;
};

/// Speaks HTTP to the API server from any thread: keeps connections, renews credentials, and waits
/// when told to.
class ApiClient {
 public:
  /// Told of each request that was sent, with the status, which is 0 if there was no answer.
  using Tally = std::function<void(const Request&, long status)>;

  ApiClient(ClusterAccess access, RateLimit limit, Tally tally = {});

  /// The response's body. Throws ApiError at any status but success.
  std::string send(const Request& request, const Patience& patience);
  nlohmann::json get(const std::string& path, const Patience& patience);

  /// Gives each page's items to `on_page`, and returns the list's resourceVersion. If the list
  /// expires between pages it starts over, with `first` true again.
  using OnPage = std::function<void(const nlohmann::json& page, bool first)>;
  std::string list(const std::string& path_and_query, const Patience& patience,
                   const OnPage& on_page);

 private:
  Response exchange(const Request& request, const Credentials& credentials,
                    const Patience& patience);
  std::unique_ptr<Connection> borrow(const Patience& patience);
  void give_back(std::unique_ptr<Connection> connection);
  void pace(const Patience& patience);

  const ClusterAccess access_;
  const RateLimit limit_;
  const Tally tally_;
  CredentialSource credentials_;

  std::mutex mutex_;
  std::condition_variable_any returned_;
  std::vector<std::unique_ptr<Connection>> idle_;
  std::size_t borrowed_ = 0;
  TimePoint paid_until_{};
};

/// Percent-encoded for a query string.
std::string url_encoded(std::string_view text);

}  // namespace polydra::core
