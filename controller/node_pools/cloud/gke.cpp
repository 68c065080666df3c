#include "controller/node_pools/cloud/provider.hpp"
#include "core/kube/api_client.hpp"

namespace polydra::controller::pools {
namespace {

constexpr const char* user_agent = "polydra-controller";
constexpr Metric cloud_requests{"node_pool_cloud_requests_total",
                                "Requests to GKE, by HTTP status; 0 is no answer."};

/// Google Cloud's metadata server, which is never reached through a proxy. For one thread.
class MetadataServer {
 public:
  explicit MetadataServer(const std::string& host)
      : http_({.peer = "the metadata server", .url = "http://" + host, .program = user_agent}) {}

  /// Reads a path such as "instance/zone".
  std::string value(const std::string& path, const std::stop_token& stop) {
    const auto answer = http_.perform({.method = "GET",
                                       .path = "/computeMetadata/v1/" + path,
                                       .accept = "*/*",
                                       .headers = {"Metadata-Flavor: Google"}},
                                      {after(10s), stop});
    const auto text = core::trimmed(answer.body);
    if (answer.status != 200 || text.empty()) {
      throw Error("the metadata server gives no {}: status {}, {}", path, answer.status,
                  quote(core::printable(text, 200)));
    }
    return std::string(text);
  }

  /// The access token is cached, and renewed before it expires.
  const std::string& token(const std::stop_token& stop) {
    if (Clock::now() < renew_at_) return token_;
    try {
      renew_token(stop);
    } catch (const Error& error) {
      if (Clock::now() >= expires_at_)
        throw Error("cannot get a token; check Workload Identity: {}", error.what());
      log::warn("node_pools: keeping the old token for now: {}", error.what());
      renew_at_ = std::min(after(10s), expires_at_);
    }
    return token_;
  }

  void forget_token() { renew_at_ = expires_at_ = {}; }

 private:
  void renew_token(const std::stop_token& stop) {
    const auto asked = Clock::now();
    const auto answer = core::parse_json(value("instance/service-accounts/default/token", stop),
                                         "the metadata server's token");
    auto token = text_of(answer, "access_token");
    // The token goes into a header, where a line break would start another.
    if (token.empty() || std::ranges::any_of(token, [](char c) { return c <= ' ' || c > '~'; }))
      throw Error("the metadata server's answer holds no usable access_token");
    const Duration life = std::chrono::seconds(
        std::clamp<std::int64_t>(int_of(answer, "expires_in").value_or(0), 0, 86'400));
    token_ = std::move(token);
    expires_at_ = asked + life;
    renew_at_ = expires_at_ - std::min<Duration>(life / 2, 3min);
  }

  core::HttpClient http_;
  std::string token_;
  TimePoint renew_at_{};
  TimePoint expires_at_{};
};

core::ClientOptions gke_client_options(const NodePoolSettings& settings) {
  core::ClientOptions options{.peer = "GKE",
                              .url = settings.endpoint,
                              .trusts_system_authorities = settings.ca_file.empty(),
                              .ca_file = settings.ca_file,
                              .program = user_agent};
  // Over plain HTTP, a proxy would see the token.
  if (settings.endpoint.starts_with("https:")) options.proxy.reset();
  return options;
}

struct GkeAnswer {
  core::Response http;
  /// Null unless the body is a JSON object.
  Json json;

  [[nodiscard]] const Json& error() const { return member(json, "error"); }
  [[nodiscard]] bool says(std::string_view words) const {
    return http.body.find(words) != std::string::npos;
  }
  /// Only a 404 from GKE itself counts, and not one from a proxy.
  [[nodiscard]] bool is_missing() const { return http.status == 404 && error().is_object(); }
  [[nodiscard]] bool is_duplicate() const {
    return (http.status == 409 || http.status == 400) &&
           (text_of(error(), "status") == "ALREADY_EXISTS" ||
            core::lower_case(text_of(error(), "message")).starts_with("already exists"));
  }

  [[nodiscard]] CloudError::Kind error_kind() const {
    if (http.status == 429) return CloudError::Kind::throttled;
    if (http.status >= 500 || http.status == 408 || http.status < 300)
      return CloudError::Kind::uncertain;
    const bool busy = says("CLUSTER_ALREADY_HAS_OPERATION") || says("incompatible operation") ||
                      says("try again once it is done") || text_of(error(), "status") == "ABORTED";
    return busy ? CloudError::Kind::busy : CloudError::Kind::refused;
  }

  /// Throws unless the request has succeeded.
  [[nodiscard]] const Json& result() const {
    if (http.status == 200 && json.is_object()) return json;
    const auto message = text_of(error(), "message");
    throw CloudError(error_kind(),
                     fmt::format("GKE answered {}: {}", http.status,
                                 message.empty() ? quote(core::printable(http.body, 200))
                                                 : core::printable(message, 700)),
                     std::min<Duration>(http.retry_after.value_or(0s), 10min));
  }
};

Json object_in(const std::string& body) {
  try {
    auto json = core::parse_json(body, "GKE's answer");
    return json.is_object() ? json : Json();
  } catch (const Error&) {
    return {};
  }
}

Operation parse_operation(const Json& json, Operation::Kind kind, const std::string& pool) {
  Operation operation{text_of(json, "name"), kind, pool, text_of(json, "status") == "DONE"};
  if (operation.id.empty())
    throw CloudError(CloudError::Kind::uncertain, "GKE's answer names no operation");
  if (!operation.done) return operation;
  const auto& error = member(json, "error");
  operation.error = text_of(error, "message");
  // Older operations have their error in the deprecated field statusMessage.
  if (operation.error.empty()) operation.error = text_of(json, "statusMessage");
  if (const auto code = int_of(error, "code").value_or(0); operation.error.empty() && code != 0)
    operation.error = fmt::format("error code {}", code);
  operation.error = core::printable(operation.error, 700);
  return operation;
}

class Gke final : public Provider {
 public:
  Gke(const NodePoolSettings& settings, Metrics& metrics, std::function<void()> before_write)
      : project_(settings.project),
        location_(settings.location),
        cluster_(settings.cluster),
        zone_(settings.zone),
        metadata_(settings.metadata_host),
        http_(gke_client_options(settings)),
        metrics_(metrics),
        before_write_(std::move(before_write)) {}

  [[nodiscard]] std::string zone() const override { return zone_; }

  std::vector<CloudPool> list(Stop stop) override {
    const auto answer = call("GET", pools_path(stop), "", stop);
    std::vector<CloudPool> pools;
    for (const auto& pool : items_of(answer.result(), "nodePools"))
      pools.push_back(parse_cloud_pool(pool));
    return pools;
  }

  std::optional<Operation> ensure(const Json& node_pool, Stop stop) override {
    const auto answer = call("POST", pools_path(stop),
                             to_text({{"nodePool", node_pool}, {"parent", parent()}}), stop);
    if (answer.is_duplicate()) return std::nullopt;
    return parse_operation(answer.result(), Operation::Kind::creation, text_of(node_pool, "name"));
  }

  std::optional<Operation> remove(const std::string& pool, Stop stop) override {
    const auto answer = call("DELETE", pools_path(stop) + "/" + core::url_encoded(pool), "", stop);
    if (answer.is_missing()) return std::nullopt;
    return parse_operation(answer.result(), Operation::Kind::deletion, pool);
  }

  std::optional<Operation> poll(const Operation& operation, Stop stop) override {
    const auto answer = call(
        "GET", location_path(stop) + "/operations/" + core::url_encoded(operation.id), "", stop);
    if (answer.is_missing()) return std::nullopt;
    return parse_operation(answer.result(), operation.kind, operation.pool);
  }

  std::vector<Operation> unfinished(Stop stop) override {
    const auto answer = call("GET", location_path(stop) + "/operations", "", stop);
    // A link may give the project's number, and "zones" for "locations".
    const auto marker = fmt::format("/{}/clusters/{}/nodePools/", location_, cluster_);
    std::vector<Operation> operations;
    for (const auto& json : items_of(answer.result(), "operations")) {
      const auto type = text_of(json, "operationType");
      const auto link = text_of(json, "targetLink");
      const auto at = link.find(marker);
      const bool creates = type == "CREATE_NODE_POOL";
      if (at == std::string::npos || text_of(json, "status") == "DONE" ||
          (!creates && type != "DELETE_NODE_POOL"))
        continue;
      operations.push_back(
          parse_operation(json, creates ? Operation::Kind::creation : Operation::Kind::deletion,
                          link.substr(at + marker.size())));
    }
    return operations;
  }

 private:
  void discover(std::string& value, const char* setting, const std::string& path, Stop stop) {
    if (!value.empty()) return;
    try {
      const auto text = metadata_.value(path, stop);
      value = text.substr(text.rfind('/') + 1);  // The zone is projects/NUMBER/zones/ZONE.
      log::info("node_pools: the {} is {}, says the metadata server", setting, quote(value));
    } catch (const Error& error) {
      throw CloudError(CloudError::Kind::refused,
                       fmt::format("node_pools.{} is not set, and {}", setting, error.what()));
    }
  }

  std::string location_path(Stop stop) {
    discover(project_, "project", "project/project-id", stop);
    discover(location_, "location", "instance/attributes/cluster-location", stop);
    discover(cluster_, "cluster", "instance/attributes/cluster-name", stop);
    discover(zone_, "zone", "instance/zone", stop);
    return fmt::format("/v1beta1/projects/{}/locations/{}", core::url_encoded(project_),
                       core::url_encoded(location_));
  }

  std::string pools_path(Stop stop) {
    const auto location = location_path(stop);
    return fmt::format("{}/clusters/{}/nodePools", location, core::url_encoded(cluster_));
  }

  /// A list comes before any creation, so the parts are known.
  [[nodiscard]] std::string parent() const {
    return fmt::format("projects/{}/locations/{}/clusters/{}", project_, location_, cluster_);
  }

  core::Response send(const char* method, const std::string& path, const std::string& body,
                      Stop stop) {
    std::string header;
    try {
      header = "Authorization: Bearer " + metadata_.token(stop);
      if (std::string_view(method) != "GET") before_write_();
    } catch (const Error& error) {
      throw CloudError(CloudError::Kind::refused, error.what());
    }
    try {
      auto answer = http_.perform(
          {.method = method, .path = path, .body = body, .headers = {header}}, {after(30s), stop});
      metrics_.count(cloud_requests, {{"method", method}, {"code", std::to_string(answer.status)}});
      return answer;
    } catch (const Error& error) {
      metrics_.count(cloud_requests, {{"method", method}, {"code", "0"}});
      throw CloudError(CloudError::Kind::uncertain, error.what());
    }
  }

  GkeAnswer call(const char* method, const std::string& path, const std::string& body, Stop stop) {
    auto answer = send(method, path, body, stop);
    if (answer.status == 401) {
      metadata_.forget_token();
      answer = send(method, path, body, stop);
    }
    auto json = object_in(answer.body);
    return {std::move(answer), std::move(json)};
  }

  std::string project_;
  std::string location_;
  std::string cluster_;
  std::string zone_;
  MetadataServer metadata_;
  core::HttpClient http_;
  Metrics& metrics_;
  const std::function<void()> before_write_;
};

}  // namespace

std::unique_ptr<Provider> make_gke(const NodePoolSettings& settings, Metrics& metrics,
                                   std::function<void()> before_write) {
  return std::make_unique<Gke>(settings, metrics, std::move(before_write));
}

}  // namespace polydra::controller::pools
