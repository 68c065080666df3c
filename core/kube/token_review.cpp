#include "core/kube/token_review.hpp"

#include "core/base/json.hpp"
#include "core/base/text.hpp"
#include "core/http/token_guard.hpp"

namespace polydra::core {
namespace {

// For both reviews together, and well within the 10 s that Prometheus waits by default.
constexpr Duration review_time = 5s;

Json status_of_review(ApiClient& api, const std::string& group, const std::string& kind, Json spec,
                      const CallContext& call) {
  const Json review{{"apiVersion", group + "/v1"}, {"kind", kind}, {"spec", std::move(spec)}};
  const Request request{.method = "POST",
                        .path = fmt::format("/apis/{}/v1/{}s", group, lower_case(kind)),
                        .body = to_text(review),
                        .retried = false};
  const auto answer = api.send(request, call);
  try {
    return member(parse_json(answer, "the answer"), "status");
  } catch (const Error&) {
    // The parser's message quotes the text, which repeats the token.
    throw Error("the API server's answer to a {} is not JSON", kind);
  }
}

}  // namespace

std::optional<Page> TokenReviewer::review(const std::string& token) {
  constexpr std::string_view unreachable =
      "the API server did not review the token; check that this program can reach it";
  try {
    return ask(token);
  } catch (const ApiError& error) {
    if (error.status() != 403) return undecided(error, unreachable);
    return undecided(error,
                     "this program has no permission to review tokens; grant its account create on "
                     "tokenreviews and subjectaccessreviews, as the ClusterRole "
                     "system:auth-delegator does");
  } catch (const Error& error) {
    return undecided(error, unreachable);
  }
}

std::optional<Page> TokenReviewer::ask(const std::string& token) {
  const CallContext call{after(review_time)};
  const auto identity =
      status_of_review(api_, "authentication.k8s.io", "TokenReview", Json{{"token", token}}, call);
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
      status_of_review(api_, "authorization.k8s.io", "SubjectAccessReview", question, call);
  if (member(access, "allowed") == true) return std::nullopt;
  return Page{.body = fmt::format("the user {} may not get /metrics; bind it to a ClusterRole with "
                                  "nonResourceURLs: [/metrics] and verbs: [get]\n",
                                  quote(name)),
              .status = 403};
}

// The client has not been identified, so only the log gets the API server's address and words.
Page TokenReviewer::undecided(const Error& error, std::string_view advice) {
  const std::lock_guard lock(mutex_);
  if (Clock::now() >= next_warning_) {
    log::warn("a request to metrics.listen was refused: {} ({})", advice, error.what());
    next_warning_ = after(1min);
  }
  return {.body = fmt::format("{}\n", advice), .status = 503};
}

}  // namespace polydra::core
