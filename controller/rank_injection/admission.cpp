#include "controller/rank_injection/admission.hpp"

#include "core/base/formats/base64.hpp"
#include "core/kube/json_filter.hpp"

namespace polydra::controller::rank_injection {
namespace {

constexpr const char* review_version = "admission.k8s.io/v1";
constexpr std::size_t longest_message = 4000;

core::Selection review_selection() {
  constexpr auto container = "{name restartPolicy env envFrom{prefix} resources}";
  const auto pod = fmt::format(
      "{{metadata{{name generateName labels annotations ownerReferences}} spec{{hostname subdomain "
      "dnsPolicy hostNetwork nodeName nodeSelector affinity{{nodeAffinity}} resourceClaims "
      "containers{0} initContainers{0}}}}}",
      container);
  // The limit allows some 4,000 environment variables.
  return {fmt::format("apiVersion request{{uid dryRun kind operation subResource namespace "
                      "object{0} oldObject{0}}}",
                      pod),
          std::size_t{2} << 20};
}

Json answer_to(const Review& review, Json response) {
  response["uid"] = review.uid;
  return {{"apiVersion", review_version},
          {"kind", "AdmissionReview"},
          {"response", std::move(response)}};
}

void add_operations(const InjectedContainer& injected, Json& patch) {
  const auto add = [&](const std::string& where, Json value) {
    patch.push_back(
        {{"op", "add"}, {"path", injected.container.path + where}, {"value", std::move(value)}});
  };
  std::vector<std::string> names;
  names.reserve(injected.container.env.size() + injected.added.size());
  for (const auto& entry : injected.container.env) names.push_back(text_of(entry, "name"));
  if (names.empty() && !injected.added.empty()) add("/env", Json::array());
  std::size_t front = 0;
  for (const auto& variable : injected.added) {
    auto position = front;
    for (auto i = front; i < names.size() && variable.value.find("$(") != std::string::npos; ++i) {
      if (variable.value.find("$(" + names[i] + ")") != std::string::npos) position = i + 1;
    }
    if (position == front) ++front;
    names.insert(names.begin() + static_cast<std::ptrdiff_t>(position), variable.name);
    add(fmt::format("/env/{}", position), {{"name", variable.name}, {"value", variable.value}});
  }
}

}  // namespace

Review parse_review(std::string_view body) {
  auto json = core::parse_filtered_json(body, review_selection(), "the request");
  const auto& request = member(json, "request");
  Review review{.uid = text_of(request, "uid"), .dry_run = bool_of(request, "dryRun")};
  if (text_of(json, "apiVersion") != review_version || review.uid.empty())
    throw Error("the request is not an AdmissionReview of {} with a request.uid", review_version);
  const auto& kind = member(request, "kind");
  if (text_of(request, "operation") == "CREATE" && text_of(kind, "kind") == "Pod" &&
      text_of(kind, "group").empty() && text_of(request, "subResource").empty()) {
    review.pod = parse_pod(member(request, "object"));
    review.pod->meta.namespace_name = text_of(request, "namespace");
  }
  review.request = std::move(json["request"]);
  return review;
}

void require_whole(const Review& review) {
  if (const auto field = core::omitted_field(member(review.request, "object")); !field.empty())
    throw Refusal("the pod's {} is too large to be read; shorten it", field);
}

Json patch_for(const Plan& plan) {
  auto patch = Json::array();
  for (const auto& injected : plan.containers) add_operations(injected, patch);
  for (const auto& [field, value] : plan.spec)
    patch.push_back({{"op", "add"}, {"path", "/spec/" + field}, {"value", value}});
  return patch;
}

Json admitting(const Review& review, const Json& patch, const Notes& warnings) {
  Json response{{"allowed", true}};
  if (!patch.empty()) {
    response["patchType"] = "JSONPatch";
    response["patch"] = core::to_base64(to_text(patch));
  }
  if (!patch.empty() || !warnings.empty()) response["warnings"] = Json::array();
  for (const auto& warning : warnings)
    response["warnings"].push_back(core::printable(warning, longest_message));
  return answer_to(review, std::move(response));
}

Json admitting(const Review& review, const Plan& plan) {
  auto patch = patch_for(plan);
  // A second call for the same pod finds nothing to add, and so repeats no warning.
  if (patch.empty() || plan.notes.empty()) return admitting(review, patch, {});
  // The warnings go to whoever creates the pod, which is a controller and not the pod's owner.
  if (!member(member(member(review.request, "object"), "metadata"), "annotations").is_object())
    patch.push_back({{"op", "add"}, {"path", "/metadata/annotations"}, {"value", Json::object()}});
  patch.push_back({{"op", "add"},
                   {"path", "/metadata/annotations/polydra.dev~1wiring-warnings"},
                   {"value", core::printable(join(plan.notes, ". Also, "), longest_message)}});
  return admitting(review, patch, plan.notes);
}

Json refusing(const Review& review, int status, const std::string& message) {
  return answer_to(
      review,
      {{"allowed", false},
       {"status", {{"code", status}, {"message", core::printable(message, longest_message)}}}});
}

}  // namespace polydra::controller::rank_injection
