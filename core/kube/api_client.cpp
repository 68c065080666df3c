#include "core/kube/api_client.hpp"

#include <algorithm>

#include "core/base/clock.hpp"
#include "core/base/json.hpp"
#include "core/base/log.hpp"
#include "core/base/text.hpp"
#include "core/http/proxy.hpp"
#include "core/kube/kubectl_conventions.hpp"

namespace polydra::core {
namespace {

constexpr int max_retries = 10;
constexpr int page_size = 500;
constexpr const char* the_answer = "the API server's answer";

/// The fields of a Status that the client reads.
struct StatusBody {
  std::string message{};
  std::string object_name{};
  /// Each is a reason and a field.
  std::vector<std::pair<std::string, std::string>> causes{};
};

StatusBody parse_status(const std::string& body) {
  try {
    const auto status =
        parse_filtered_json(body, {"message details{name causes{reason field}}"}, the_answer);
    const auto& details = member(status, "details");
    StatusBody refusal{text_of(status, "message"), text_of(details, "name")};
    for (const auto& cause : items_of(details, "causes"))
      refusal.causes.emplace_back(text_of(cause, "reason"), text_of(cause, "field"));
    return refusal;
  } catch (const Error&) {
    return {std::string(trimmed(body))};
  }
}

std::string explain(const Request& request, const Response& response) {
  return fmt::format("the API server answered {} to {} {}: {}", response.status, request.method,
                     request.path.substr(0, request.path.find('?')),
                     printable(parse_status(response.body).message));
}

std::optional<Duration> retry_delay(const Response& response) {
  if (response.status == 429) return response.retry_after.value_or(1s);
  return response.status >= 500 ? response.retry_after : std::nullopt;
}

ClientOptions client_options(const ClusterAccess& access) {
  return {.peer = "the API server",
          .url = access.server,
          .proxy = proxy_for(access.server, access.proxy_url, proxy_variables_from_environment()),
          .tls_server_name = access.tls_server_name,
          .skip_tls_verify = access.skip_tls_verify,
          .trusts_system_authorities = access.authority.empty()};
}

std::vector<std::string>& impersonation_headers() {
  static std::vector<std::string> headers;
  return headers;
}

/// Returns nothing unless the process impersonates someone.
std::optional<Request> impersonated(const Request& request) {
  const auto& headers = impersonation_headers();
  if (headers.empty()) return std::nullopt;
  auto copy = request;
  copy.headers.insert(copy.headers.end(), headers.begin(), headers.end());
  return copy;
}

}  // namespace

void impersonate(const Impersonation& impersonation) {
  std::vector<std::string> headers;
  const auto add = [&](const char* name, const std::string& value) {
    // libcurl leaves out a header without a value, and the request would be the real user's.
    if (trimmed(value).empty() || printable(value) != value)
      throw Error("cannot impersonate {}: a name must be one line of text", quote(value));
    headers.push_back(fmt::format("Impersonate-{}: {}", name, value));
  };
  if (!impersonation.user.empty()) add("User", impersonation.user);
  if (!impersonation.uid.empty()) add("Uid", impersonation.uid);
  for (const auto& group : impersonation.groups) add("Group", group);
  impersonation_headers() = std::move(headers);
}

ApiError::ApiError(const Request& request, const Response& response)
    : Error("{}", explain(request, response)), status_(response.status) {
  auto refusal = parse_status(response.body);
  names_object_ = !refusal.object_name.empty();
  causes_ = std::move(refusal.causes);
}

bool ApiError::has_cause(const std::string& reason, const std::string& field) const {
  return std::ranges::find(causes_, std::pair(reason, field)) != causes_.end();
}

ApiClient::ApiClient(ClusterAccess access, RateLimit limit, RequestObserver observer)
    : access_(std::move(access)),
      limit_(limit),
      observer_(std::move(observer)),
      credentials_(access_) {
  if (access_.skip_tls_verify) {
    log::warn("the kubeconfig sets insecure-skip-tls-verify, so anyone could pose as {}",
              access_.server);
  }
}

std::string ApiClient::send(const Request& request, const CallContext& call) {
  bool renewed = false;
  for (int retries = 0;; ++retries) {
    pace(call);
    const auto credentials = credentials_.current(call.deadline, call.stop);
    Response response;
    try {
      response = exchange(request, *credentials, call);
    } catch (const Error&) {
      if (observer_) observer_(request, 0);
      throw;
    }
    if (observer_) observer_(request, response.status);
    log::debug("{} {}: {}", request.method, request.path, response.status);
    if (response.status >= 200 && response.status < 300) return std::move(response.body);
    if (response.status == 401 && !std::exchange(renewed, true)) {
      credentials_.reject(credentials);
      continue;
    }
    const auto asked = retry_delay(response);
    // The jitter keeps nodes apart, and never makes the wait shorter than the server asked.
    const auto delay = asked ? *asked * 3 / 4 + jittered(*asked) / 3 : Duration();
    if (!asked || !request.retried || retries == max_retries || after(delay) >= call.deadline ||
        !pause_for(delay, call.stop)) {
      throw ApiError(request, response);
    }
  }
}

Json ApiClient::fetch_through(JsonFilter& filter, Request request, const CallContext& call) {
  std::optional<Json> answer;
  request.on_data = [&](std::string_view chunk) {
    for (auto& object : filter.feed(chunk)) {
      if (std::exchange(answer, std::move(object))) throw Error("{} has two objects", the_answer);
    }
    return true;
  };
  send(request, call);
  if (!answer) throw Error("{} is not a whole JSON object", the_answer);
  return std::move(*answer);
}

Json ApiClient::fetch(Request request, const CallContext& call, const Selection& selection) {
  JsonFilter filter(Fields::parse(selection.fields), the_answer, selection.field_limit);
  return fetch_through(filter, std::move(request), call);
}

Json ApiClient::get(const std::string& path, const CallContext& call, const Selection& selection) {
  return fetch({"GET", path}, call, selection);
}

std::string ApiClient::list(const std::string& path_and_query, const CallContext& call,
                            const ListReader& reader) {
  auto fields = Fields::parse("metadata{continue resourceVersion}");
  auto& items = fields.members["items"] = Fields::parse(reader.selection.fields);
  items.keeps_item = [&](const Json& item) {
    reader.on_item(item);
    return false;
  };
  const char joint = path_and_query.find('?') == std::string::npos ? '?' : '&';
  const auto first_page = fmt::format("{}{}limit={}", path_and_query, joint, page_size);
  for (std::string token;;) {
    if (token.empty()) reader.on_start();
    Json page;
    try {
      JsonFilter filter(fields, the_answer, reader.selection.field_limit);
      page = fetch_through(
          filter,
          {"GET", token.empty() ? first_page : first_page + "&continue=" + url_encoded(token)},
          call);
    } catch (const ApiError& error) {
      if (error.status() != 410 || token.empty()) throw;
      token.clear();
      continue;
    }
    // Callers act on what a list lacks, so another kind of object must not pass for an empty list.
    if (!page.contains("items")) throw Error("{} is not a list", the_answer);
    token = text_of(member(page, "metadata"), "continue");
    if (token.empty()) return text_of(member(page, "metadata"), "resourceVersion");
  }
}

Json ApiClient::review(const std::string& group, const std::string& kind, const Json& spec,
                       const CallContext& call, bool retried) {
  Json object{{"apiVersion", group + "/v1"}, {"kind", kind}};
  if (!spec.is_null()) object["spec"] = spec;
  const auto path = fmt::format("/apis/{}/v1/{}s", group, lower_case(kind));
  const Request request{
      .method = "POST", .path = path, .body = to_text(object), .retried = retried};
  return member(parse_json(send(request, call), the_answer), "status");
}

Response ApiClient::exchange(const Request& request, const Credentials& credentials,
                             const CallContext& call) {
  auto connection = borrow(request, call);
  auto peers = generation();
  std::stop_source ended;
  const auto end = [&] { ended.request_stop(); };
  const std::stop_callback when_stopped(call.stop, end);
  const std::stop_callback when_interrupted(
      request.is_watch ? peers.get_token() : std::stop_token(), end);
  try {
    const auto as_other = impersonated(request);
    auto response = connection->perform(as_other ? *as_other : request,
                                        {call.deadline, ended.get_token()}, credentials);
    give_back(request, std::move(connection));
    return response;
  } catch (const ConnectionError& error) {
    const bool failed = !ended.stop_requested();
    // This comes before give_back, so that a waiting request does not take a dead connection.
    if (failed) discard_idle();
    give_back(request, nullptr);
    if (failed && dynamic_cast<const TimedOut*>(&error) != nullptr) peers.request_stop();
    if (failed || call.stop.stop_requested()) throw;
    throw WatchInterrupted("the API server at {} has not answered a request in time",
                           access_.server);
  } catch (...) {
    give_back(request, nullptr);
    throw;
  }
}

std::unique_ptr<HttpClient> ApiClient::borrow(const Request& request, const CallContext& call) {
  std::unique_lock lock(mutex_);
  if (!request.is_watch && !returned_.wait_until(lock, call.stop, call.deadline,
                                                 [&] { return borrowed_ < limit_.connections; })) {
    throw Error("the API server at {} has yet to answer earlier requests", access_.server);
  }
  auto& idle = request.is_watch ? between_watches_ : idle_;
  if (idle.empty()) idle.push_back(std::make_unique<HttpClient>(client_options(access_)));
  auto connection = std::move(idle.back());
  idle.pop_back();
  if (!request.is_watch) ++borrowed_;
  return connection;
}

void ApiClient::give_back(const Request& request, std::unique_ptr<HttpClient> connection) {
  const std::lock_guard lock(mutex_);
  if (connection) (request.is_watch ? between_watches_ : idle_).push_back(std::move(connection));
  if (request.is_watch) return;
  --borrowed_;
  returned_.notify_one();
}

std::stop_source ApiClient::generation() {
  const std::lock_guard lock(mutex_);
  if (generation_.stop_requested()) generation_ = std::stop_source();
  return generation_;
}

void ApiClient::discard_idle() {
  std::unique_lock lock(mutex_);
  const auto discarded = std::pair(std::exchange(idle_, {}), std::exchange(between_watches_, {}));
  lock.unlock();
}

void ApiClient::pace(const CallContext& call) {
  if (limit_.per_second == 0) return;
  const auto cost = std::chrono::duration_cast<Duration>(1.0s / limit_.per_second);
  std::unique_lock lock(mutex_);
  const auto paid_until = std::max(paid_until_, Clock::now()) + cost;
  const auto turn = paid_until - cost * limit_.burst;
  if (turn >= call.deadline) throw Error("kubernetes.api_qps allows no request in time");
  paid_until_ = paid_until;
  lock.unlock();
  pause_for(turn - Clock::now(), call.stop);
}

std::string url_encoded(std::string_view text) {
  // libcurl resolves these two in a path, so a tenant's name would lead to another object.
  const bool is_relative = text == "." || text == "..";
  std::string encoded;
  for (const char c : text) {
    const bool plain = is_alphanumeric(c) || c == '-' || (c == '.' && !is_relative) || c == '_';
    encoded += plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return encoded;
}

}  // namespace polydra::core
