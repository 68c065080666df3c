#include "core/kube/metrics_port.hpp"

#include "core/base/json.hpp"
#include "core/base/text.hpp"
#include "core/http/key_pair_files.hpp"
#include "core/http/token_guard.hpp"

namespace polydra::core {
namespace {

// For both reviews together, and well within the 10 s that Prometheus waits by default.
constexpr Duration review_time = 5s;

/// Asks the API server whose a token is, and whether that user may get /metrics. For any thread.
class TokenReviewer {
 public:
  /// It has its own connections, so that the port's clients cannot hold up a prepare or the Lease.
  TokenReviewer(ClusterAccess access, ApiClient::RequestObserver observer)
      : api_(std::move(access), {}, std::move(observer)) {}

  /// Returns a 401 or 403, a 503 if the API server cannot be asked, or nothing to allow.
  std::optional<Page> review(const std::string& token);

 private:
  std::optional<Page> ask(const std::string& token);
  Page unavailable(const Error& error, std::string_view advice);

  ApiClient api_;
  std::mutex mutex_;
  TimePoint next_warning_{};
};

std::optional<Page> TokenReviewer::review(const std::string& token) {
  constexpr std::string_view unreachable =
      "the API server did not review the token; check that this program can reach it";
  try {
    return ask(token);
  } catch (const ApiError& error) {
    if (error.status() != 403) return unavailable(error, unreachable);
    return unavailable(
        error,
        "this program has no permission to review tokens; grant its account create on "
        "tokenreviews and subjectaccessreviews, as the ClusterRole "
        "system:auth-delegator does");
  } catch (const Error& error) {
    return unavailable(error, unreachable);
  }
}

std::optional<Page> TokenReviewer::ask(const std::string& token) {
  const CallContext call{after(review_time)};
  const auto identity =
      api_.review("authentication.k8s.io", "TokenReview", {{"token", token}}, call, false);
  if (member(identity, "authenticated") != true) {
    return unauthorized_page(
        "the API server does not accept the bearer token; send one that has not expired and whose "
        "audience is the API server\n");
  }
  const auto& user = member(identity, "user");
  const auto name = text_of(user, "username");
  const Json question{{"user", name},
                      {"uid", text_of(user, "uid")},
                      {"groups", items_of(user, "groups")},
                      {"extra", members_of(user, "extra")},
                      {"nonResourceAttributes", {{"verb", "get"}, {"path", "/metrics"}}}};
  const auto access =
      api_.review("authorization.k8s.io", "SubjectAccessReview", question, call, false);
  if (member(access, "allowed") == true) return std::nullopt;
  return Page{.body = fmt::format("the user {} may not get /metrics; bind it to a ClusterRole with "
                                  "nonResourceURLs: [/metrics] and verbs: [get]\n",
                                  quote(name)),
              .status = 403};
}

// The client has not been identified, so only the log gets the API server's address and message.
Page TokenReviewer::unavailable(const Error& error, std::string_view advice) {
  const std::lock_guard lock(mutex_);
  if (Clock::now() >= next_warning_) {
    log::warn("a request to metrics.listen was refused: {} ({})", advice, error.what());
    next_warning_ = after(1min);
  }
  return {.body = fmt::format("{}\n", advice), .status = 503};
}

// Returns null for plain HTTP.
std::shared_ptr<KeyPairFiles> key_pair_of(const MetricsSecurity& security) {
  const auto& [certificate, key, authentication] = security;
  if (certificate.empty() != key.empty()) {
    throw Error("metrics.tls_{} is set but metrics.tls_{} is not; set both, or neither",
                key.empty() ? "certificate" : "key", key.empty() ? "key" : "certificate");
  }
  if (!key.empty()) return std::make_shared<KeyPairFiles>(certificate, key);
  if (authentication == Authentication::none) return nullptr;
  throw Error(
      R"(metrics.authentication = "kubernetes" needs TLS, or tokens would cross the network in the )"
      "clear; set metrics.tls_certificate and metrics.tls_key");
}

/// The resource in /api/v1/... or /apis/GROUP/VERSION/..., without names, which are unbounded.
std::string resource_in(const std::string& path) {
  auto parts = split(path.substr(1, path.find('?') - 1), '/');
  std::size_t first = parts[0] == "api" ? 2 : 3;
  if (parts.size() > first + 2 && parts[first] == "namespaces") first += 2;
  if (parts.size() <= first) return "discovery";
  return parts.size() > first + 2 ? parts[first] + "/" + parts[first + 2] : parts[first];
}

}  // namespace

Page readiness_page(const std::vector<std::string>& problems,
                    const std::vector<std::string>& notes) {
  Page page{.body = problems.empty() ? "ok\n" : "", .status = problems.empty() ? 200 : 503};
  for (const auto& problem : problems) page.body += "not ready: " + printable(problem) + "\n";
  for (const auto& note : notes) page.body += "note: " + printable(note) + "\n";
  return page;
}

void require_usable(const MetricsSecurity& security) { key_pair_of(security); }

ServerOptions metrics_port_options(const Endpoint& endpoint, const MetricsSecurity& security,
                                   const std::vector<fs::path>& kubeconfigs,
                                   ApiClient::RequestObserver observer) {
  // The port is shared so that two agents can overlap on the host's network.
  ServerOptions options{.endpoint = endpoint, .setting = "metrics.listen", .shares_port = true};
  if (const auto files = key_pair_of(security)) {
    options.present_certificate = [files](SSL* connection) {
      return files->present_on(connection);
    };
  }
  if (security.authentication == Authentication::kubernetes) {
    const auto reviewer =
        std::make_shared<TokenReviewer>(find_cluster_access(kubeconfigs), std::move(observer));
    const auto guard = std::make_shared<TokenGuard>(
        [reviewer](const std::string& token) { return reviewer->review(token); });
    options.guard = [guard](const HttpRequest& request) {
      return guard->check(request, Clock::now());
    };
  }
  return options;
}

TextMap request_labels(const std::string& method, const std::string& path, long status) {
  return {{"method", path.find("watch=") == std::string::npos ? method : "WATCH"},
          {"resource", resource_in(path)},
          {"code", status == 0 ? "none" : std::to_string(status)}};
}

}  // namespace polydra::core
