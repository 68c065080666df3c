#include "core/cli/doctor/cluster_view.hpp"

#include <algorithm>

#include "core/base/json.hpp"
#include "core/base/text.hpp"
#include "core/devices/publish/features.hpp"

namespace polydra::core {
namespace {

using Contact = ClusterView::Contact;

CallContext call() { return {after(8s)}; }

class ClusterReader {
 public:
  ClusterReader(const Config& config, ClusterAccess access, std::vector<std::string> drivers,
                ClusterView& view)
      : config_(config),
        drivers_(std::move(drivers)),
        api_(std::move(access), {}),
        cluster_(api_, config.node_name),
        view_(view) {}

  /// Throws if the server does not answer, or rejects the credentials.
  void read() {
    const auto driver = drivers_.empty() ? "" : drivers_.front();
    api_.send({"GET", "/apis"}, call());
    view_.contact = Contact::answered;
    attempt([&] { view_.version = cluster_.server_version(call()); });
    attempt([&] { read_node(); });
    if (!driver.empty()) attempt([&] { read_slices(driver); });
    if (view_.slices && config_.mode == Mode::dra) {
      attempt([&] {
        view_.features = probe_features(cluster_, {driver, config_.node_name}, call());
      });
      attempt([&] { read_classes(driver); });
      attempt([&] { read_taint_rules(); });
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
      view_.failed_requests.emplace_back(error.what());
    }
  }

  void read_node() {
    cluster_.node(call());  // Throws a clear message if there is no such Node.
    const auto node = api_.get("/api/v1/nodes/" + config_.node_name, call());
    const auto& status = member(node, "status");
    view_.node = {text_of(member(status, "nodeInfo"), "containerRuntimeVersion")};
    for (const auto& [name, amount] : members_of(status, "allocatable")) {
      (amount == "0" ? view_.node->zero_resources : view_.node->allocatable).insert(name);
    }
  }

  void read_slices(const std::string& driver) {
    std::vector<PublishedSlice> slices;
    try {
      const auto own = cluster_.slices_path(driver, call());
      const auto all = fmt::format("{}?fieldSelector={}", own.substr(0, own.find('?')),
                                   url_encoded("spec.nodeName=" + config_.node_name));
      const auto add = [&](const Json& item) {
        slices.push_back({text_of(member(item, "spec"), "driver"), slice_from_json(item)});
      };
      api_.list(all, call(), {.on_start = [&] { slices.clear(); }, .on_item = add});
      view_.slices = std::move(slices);
    } catch (const Error&) {
      if (config_.mode == Mode::dra) throw;
    }
  }

  void read_classes(const std::string& driver) {
    const auto slices = cluster_.slices_path(driver, call());
    std::set<std::string> resources;
    try {
      api_.list(slices.substr(0, slices.find("resourceslices?")) + "deviceclasses", call(),
                {.selection = {"spec{extendedResourceName}"}, .on_item = [&](const Json& item) {
                   resources.insert(text_of(member(item, "spec"), "extendedResourceName"));
                 }});
    } catch (const ApiError& error) {
      if (error.status() == 403) return;  // The agent itself does not need this permission.
      throw;
    }
    resources.erase("");
    view_.class_resources = std::move(resources);
  }

  void read_taint_rules() {
    const auto version =
        Discovery(api_).version(dra_group, "v1 v1beta2 v1alpha3", "devicetaintrules", call());
    std::vector<TaintRuleInfo> rules;
    const auto add = [&](const Json& item) {
      const auto& selector = member(member(item, "spec"), "deviceSelector");
      const auto& taint = member(member(item, "spec"), "taint");
      if (!selector.is_object()) return;  // It selects nothing.
      rules.push_back({text_of(member(item, "metadata"), "name"),
                       text_of(taint, "key") + ":" + text_of(taint, "effect"),
                       text_of(selector, "driver"), text_of(selector, "pool"),
                       text_of(selector, "device"),
                       selector.contains("selectors") || selector.contains("deviceClassName")});
    };
    try {
      if (version) {
        api_.list(fmt::format("/apis/{}/{}/devicetaintrules", dra_group, *version), call(),
                  {.on_start = [&] { rules.clear(); }, .on_item = add});
      }
    } catch (const ApiError& error) {
      if (error.status() == 403) return;  // The agent itself does not need this permission.
      throw;
    }
    view_.taint_rules = std::move(rules);
  }

  bool allows(const std::string& verb, const std::string& resource, Json attributes) {
    const auto parts = split(resource, '/');
    attributes["verb"] = verb;
    attributes["resource"] = parts[0];
    if (parts.size() > 1) attributes["subresource"] = parts[1];
    if (parts[0].starts_with("resource")) attributes["group"] = "resource.k8s.io";
    const auto status = api_.review("authorization.k8s.io", "SelfSubjectAccessReview",
                                    {{"resourceAttributes", attributes}}, call());
    return member(status, "allowed") == true;
  }

  bool require(const Permission& permission, Json attributes = Json::object()) {
    const bool allowed = allows(permission.verb, permission.resource, std::move(attributes));
    if (!allowed) view_.denied.push_back(permission);
    return allowed;
  }

  // From Kubernetes 1.36 each driver's entries need a permission of their own. Its associated-node
  // form counts only for a service account's token that is bound to this node or to a pod on it.
  bool require_status_access(const std::string& verb, const std::string& feature,
                             const Json& user) {
    if (!require({verb, "resourceclaims/status", feature})) return false;
    if (view_.version < KubernetesVersion{1, 36, 0}) return true;
    const bool bound = view_.user.starts_with("system:serviceaccount:") &&
                       texts_of(member(user, "extra"), "authentication.kubernetes.io/node-name") ==
                           std::vector{config_.node_name};
    bool allowed = true;
    for (const auto& driver : drivers_) {
      if (bound && allows("associated-node:" + verb, "resourceclaims/driver", {{"name", driver}}))
        continue;
      if (allows("arbitrary-node:" + verb, "resourceclaims/driver", {{"name", driver}})) continue;
      view_.denied.push_back(
          {(bound ? "associated-node:" : "arbitrary-node:") + verb,
           fmt::format("resourceclaims/driver for {}{}", driver,
                       bound ? "" : " (associated-node needs a token that is bound to this node)"),
           feature});
      allowed = false;
    }
    return allowed;
  }

  // The Node authorizer grants a kubelet access to single objects, so a review that names no object
  // would wrongly report a denial. Those reviews are skipped for a kubelet's credentials.
  void review_permissions() {
    const Json user =
        member(api_.review("authentication.k8s.io", "SelfSubjectReview", {}, call()), "userInfo");
    view_.user = text_of(user, "username");
    const bool kubelet = view_.user.starts_with("system:node:");
    require({"create", "events", "Events about device health"}, {{"namespace", "default"}});
    if (!kubelet) require({"get", "pods", "Events on pods and per-pod metrics"});
    for (const char* verb : {"list", "watch"}) {
      require({verb, "nodes", "prompt answers to kubectl polydra"}, {{"name", config_.node_name}});
    }
    if (config_.mode != Mode::dra) return;
    if (!kubelet) require({"get", "resourceclaims"});
    if (config_.kubernetes.claim_status &&
        require_status_access("patch", "status.devices in claims", user)) {
      require_status_access("update", "the status of claims whose parameters are not compact JSON",
                            user);
    }
    Json on_this_node;
    on_this_node["fieldSelector"]["rawSelector"] = "spec.nodeName=" + config_.node_name;
    require({"watch", "resourceslices"}, on_this_node);
    const bool has_slice = view_.slices && !view_.slices->empty();
    if (kubelet && !has_slice) return;
    for (const char* verb : {"update", "delete"}) {
      require({verb, "resourceslices"},
              {{"name", has_slice ? view_.slices->front().slice.name : ""}});
    }
  }

  const Config& config_;
  const std::vector<std::string> drivers_;
  ApiClient api_;
  Cluster cluster_;
  ClusterView& view_;
};

/// Returns the drivers that have devices, or else any one driver, since a dry run needs a name.
std::vector<std::string> drivers_in(const NodeReport& report) {
  std::vector<std::string> drivers;
  for (const auto& device : report.devices) {
    if (std::ranges::count(drivers, device.driver) == 0) drivers.push_back(device.driver);
  }
  for (const auto& backend : report.backends) {
    if (drivers.empty() && !backend.driver.empty()) drivers.push_back(backend.driver);
  }
  return drivers;
}

bool may_not_read(const Secret& secret) {
  return !secret.file.empty() && ::access(secret.file.c_str(), R_OK) != 0 && errno == EACCES;
}

}  // namespace

ClusterView read_cluster(const Config& config, const NodeReport& report) {
  if (config.mode == Mode::standalone) return {};
  ClusterView view{.contact = Contact::no_credentials};
  try {
    auto access = find_cluster_access(config.kubernetes.kubeconfigs);
    view.server = access.server;
    view.contact = may_not_read(access.token) || may_not_read(access.key)
                       ? Contact::unreadable_credentials
                       : Contact::no_answer;
    ClusterReader(config, std::move(access), drivers_in(report), view).read();
  } catch (const SystemError& error) {
    if (error.code() == EACCES) view.contact = Contact::unreadable_credentials;
    view.failure = error.what();
  } catch (const Error& error) {
    view.failure = error.what();
  }
  return view;
}

}  // namespace polydra::core
