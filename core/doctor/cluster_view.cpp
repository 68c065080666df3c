#include "core/doctor/cluster_view.hpp"

#include "core/publishing/features.hpp"
#include "core/util/json.hpp"
#include "core/util/text.hpp"

namespace polydra::core {
namespace {

using Reach = ClusterView::Reach;

Patience patience() { return {after(8s)}; }

class Inquiry {
 public:
  Inquiry(const Config& config, ClusterAccess access, ClusterView& view)
      : config_(config),
        api_(std::move(access), {}),
        cluster_(api_, config.node_name),
        view_(view) {}

  /// Throws if the server does not answer, or does not know us.
  void make(const std::string& driver) {
    api_.send({"GET", "/apis"}, patience());
    view_.reach = Reach::answered;
    attempt([&] { read_node(); });
    if (!driver.empty()) attempt([&] { read_slices(driver); });
    if (view_.slices && config_.mode == Mode::dra) {
      attempt([&] {
        view_.features = probe_features(cluster_, {driver, config_.node_name}, patience());
      });
    }
    try {
      review_permissions();
    } catch (const Error& error) {
      view_.review_failure = error.what();
    }
  }

 private:
  void attempt(const std::function<void()>& ask) {
    try {
      ask();
    } catch (const Error& error) {
      view_.refusals.emplace_back(error.what());
    }
  }

  void read_node() {
    cluster_.node(patience());  // For its words when there is no such Node.
    const auto node = api_.get("/api/v1/nodes/" + config_.node_name, patience());
    const auto& status = member(node, "status");
    view_.node = {text_of(member(status, "nodeInfo"), "containerRuntimeVersion")};
    for (const auto& [name, amount] : members_of(status, "allocatable")) {
      if (amount != "0") view_.node->allocatable.insert(name);
    }
  }

  void read_slices(const std::string& driver) {
    std::vector<PublishedSlice> slices;
    try {
      const auto own = cluster_.slices_path(driver, patience());
      const auto all = fmt::format("{}?fieldSelector={}", own.substr(0, own.find('?')),
                                   url_encoded("spec.nodeName=" + config_.node_name));
      api_.list(all, patience(), [&](const Json& page, bool first) {
        if (first) slices.clear();
        for (const auto& item : items_of(page, "items")) {
          slices.push_back({text_of(member(item, "spec"), "driver"), slice_from_json(item)});
        }
      });
      view_.slices = std::move(slices);
    } catch (const Error&) {
      if (config_.mode == Mode::dra) throw;
    }
  }

  Json review(const std::string& group, const std::string& kind, const Json& spec) {
    Json request{{"apiVersion", group + "/v1"}, {"kind", kind}};
    if (!spec.is_null()) request["spec"] = spec;
    const auto path = fmt::format("/apis/{}/v1/{}s", group, lower_case(kind));
    return member(parse_json(api_.send({"POST", path, to_text(request)}, patience()), "the answer"),
                  "status");
  }

  void ask(const Permission& permission, Json attributes = Json::object()) {
    const auto parts = split(permission.resource, '/');
    attributes["verb"] = permission.verb;
    attributes["resource"] = parts[0];
    if (parts.size() > 1) attributes["subresource"] = parts[1];
    if (parts[0].starts_with("resource")) attributes["group"] = "resource.k8s.io";
    const auto status = review("authorization.k8s.io", "SelfSubjectAccessReview",
                               {{"resourceAttributes", attributes}});
    if (member(status, "allowed") != true) view_.denied.push_back(permission);
  }

  // A kubelet may touch only what belongs to its node, which a question in general cannot show.
  void review_permissions() {
    view_.user = text_of(
        member(review("authentication.k8s.io", "SelfSubjectReview", {}), "userInfo"), "username");
    const bool kubelet = view_.user.starts_with("system:node:");
    ask({"create", "events", "events about health"}, {{"namespace", "default"}});
    if (!kubelet) ask({"get", "pods", "events on pods, and readings that come from them"});
    if (config_.mode != Mode::dra) return;
    if (!kubelet) ask({"get", "resourceclaims"});
    if (config_.kubernetes.claim_status) {
      ask({"patch", "resourceclaims/status", "the devices in a claim's status"});
    }
    Json on_this_node;
    on_this_node["fieldSelector"]["rawSelector"] = "spec.nodeName=" + config_.node_name;
    ask({"watch", "resourceslices"}, on_this_node);
    const bool has_slice = view_.slices && !view_.slices->empty();
    if (kubelet && !has_slice) return;
    for (const char* verb : {"update", "delete"}) {
      ask({verb, "resourceslices"}, {{"name", has_slice ? view_.slices->front().slice.name : ""}});
    }
  }

  const Config& config_;
  ApiClient api_;
  Cluster cluster_;
  ClusterView& view_;
};

std::string any_driver(const NodeReport& report) {
  if (!report.devices.empty()) return report.devices[0].driver;
  for (const auto& backend : report.backends) {
    if (!backend.driver.empty()) return backend.driver;
  }
  return "";
}

bool may_not_read(const Secret& secret) {
  return !secret.file.empty() && ::access(secret.file.c_str(), R_OK) != 0 && errno == EACCES;
}

}  // namespace

ClusterView view_cluster(const Config& config, const NodeReport& report) {
  if (config.mode == Mode::standalone) return {};
  ClusterView view{.reach = Reach::no_credentials};
  try {
    auto access = find_cluster_access(config.kubernetes.kubeconfigs);
    view.server = access.server;
    view.reach = may_not_read(access.token) || may_not_read(access.key)
                     ? Reach::unreadable_credentials
                     : Reach::no_answer;
    Inquiry(config, std::move(access), view).make(any_driver(report));
  } catch (const SystemError& error) {
    if (error.code() == EACCES) view.reach = Reach::unreadable_credentials;
    view.failure = error.what();
  } catch (const Error& error) {
    view.failure = error.what();
  }
  return view;
}

}  // namespace polydra::core
