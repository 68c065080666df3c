// What is wrong with the objects that a pod names, whatever devices are free.
#include "controller/kubectl/why/checks.hpp"
#include "controller/runtime/lookup.hpp"

namespace polydra::controller::kubectl::why {
namespace {

/// Standalone mode's names for devices, where they differ from the extended resource.
const TextMap resource_by_cdi_kind{{"furiosa.ai/npu", "furiosa.ai/rngd"}};

bool is_absent(const std::map<std::string, Json>& objects, const std::string& name) {
  const auto* object = entry_of(objects, name);
  return object != nullptr && object->is_null();
}

Finding missing_class(const std::string& name, const std::string& origin,
                      const fleet::Classes& classes) {
  Finding finding{"missing-class",
                  fmt::format("The DeviceClass {}, which {} names, does not exist.", name, origin)};
  std::vector<std::string> names;
  for (const auto& entry : classes) names.push_back(entry.first);
  const auto* of_backend = entry_of(built_in_classes(), name);
  if (names.empty() || built_in_class(name) != nullptr) {
    finding.fix =
        "Create the class. Polydra's chart does so in DRA mode, for each backend that is enabled, "
        "unless deviceClasses.create is false.";
  } else {
    finding.fix =
        fmt::format("Name a class that exists; the nearest is {}.",
                    core::nearest(of_backend != nullptr ? of_backend->front().name : name, names));
  }
  return finding;
}

Findings missing_claim(const ClaimView& view, const Facts& facts) {
  const auto& entry = view.entry;
  const auto& space = facts.name.namespace_name;
  if (view.claim != nullptr) {
    if (!parse_meta(*view.claim).deleting) return {};
    return {{"missing-claim",
             fmt::format("The ResourceClaim {} is being deleted.", entry.claim_name),
             {},
             "Wait until its last pod has ended and it is gone, and then create it again."}};
  }
  // A claim that exists no longer needs its template.
  if (!entry.claim_name.empty() && !is_absent(facts.claims, entry.claim_name)) return {};
  const bool is_template = !entry.template_name.empty();
  if (!is_absent(is_template ? facts.templates : facts.claims,
                 is_template ? entry.template_name : entry.claim_name))
    return {};
  return {{is_template ? "missing-template" : "missing-claim",
           fmt::format("The pod names {}, which does not exist in the namespace {}.", view.origin(),
                       space),
           {},
           fmt::format("Create it there, or correct {} in the pod's resourceClaims.",
                       is_template ? "resourceClaimTemplateName" : "resourceClaimName")}};
}

std::vector<std::string> offered_resources(const Facts& facts) {
  std::set<std::string> names;
  if (facts.classes) {
    for (const auto& entry : *facts.classes)
      names.insert(text_of(entry.second.spec, "extendedResourceName"));
  }
  if (facts.nodes) {
    for (const auto& [name, node] : *facts.nodes) {
      for (const auto& [resource, count] : node.capacity) {
        if (count > 0) names.insert(resource);
      }
    }
  }
  names.erase("");
  return {names.begin(), names.end()};
}

Finding class_without_resource(const std::string& resource, const std::string& class_name,
                               const fleet::Classes& classes) {
  const bool keeps_field = std::ranges::any_of(classes, [](const auto& entry) {
    return entry.second.spec.contains("extendedResourceName");
  });
  const auto summary = fmt::format(
      "No node offers the limit {}, and the DeviceClass {} does not have it as its "
      "extendedResourceName.",
      resource, class_name);
  if (keeps_field) {
    return {"unknown-resource",
            summary,
            {},
            "Set that field of the class, or ask for the class through a ResourceClaim."};
  }
  return {"missing-gate",
          summary,
          {"No class has that field. The API server drops it while the feature gate "
           "DRAExtendedResource is off."},
          "Ask for the class through a ResourceClaim. Or turn the gate on, which takes Kubernetes "
          "1.34, and apply the chart again with deviceClasses.extendedResources=true."};
}

Findings unserved_limit(const std::string& resource, const Facts& facts) {
  const auto offered = offered_resources(facts);
  if (std::ranges::count(offered, resource) > 0) return {};
  if (const auto* meant = entry_of(resource_by_cdi_kind, resource)) {
    return {{"unknown-resource",
             fmt::format("{} is a CDI kind, for containers outside Kubernetes, and not a resource "
                         "that a pod can ask for.",
                         resource),
             {},
             fmt::format("Ask for the limit {} instead.", *meant)}};
  }
  if (!facts.classes || !facts.nodes) return {};
  const auto* usual = built_in_class_for(resource);
  if (usual != nullptr && facts.classes->contains(usual->name))
    return {class_without_resource(resource, usual->name, *facts.classes)};
  const bool is_misspelt = usual == nullptr && !offered.empty();
  return {{"unknown-resource",
           fmt::format("Neither a node nor a DeviceClass offers the limit {}.", resource),
           {},
           is_misspelt ? fmt::format("Correct the name; the nearest that is offered is {}.",
                                     core::nearest(resource, offered))
                       : "Add a node with such devices, and run their agent on it; 'kubectl "
                         "polydra doctor' checks the agents."}};
}

bool some_request_has(const Json& devices, std::string_view field) {
  return std::ranges::any_of(items_of(devices, "requests"), [&](const Json& request) {
    return std::ranges::any_of(alternatives_of(request), [&](const Json& one) {
      const auto& value = member(one, field);
      return !value.empty() && value != false;
    });
  });
}

/// The manifest that `kubectl apply` has left in an annotation; null if there is none.
Json applied_manifest(const Json& object) {
  const auto text = text_of(member(member(object, "metadata"), "annotations"),
                            "kubectl.kubernetes.io/last-applied-configuration");
  try {
    return core::parse_json(text, "the manifest");
  } catch (const Error&) {
    return nullptr;
  }
}

}  // namespace

Findings missing_objects(const std::vector<ClaimView>& claims, const Demand& demand,
                         const Facts& facts) {
  Findings findings;
  for (const auto& view : claims) {
    if (!view.entry.name.empty()) append(findings, missing_claim(view, facts));
  }
  if (!facts.classes) return findings;
  std::set<std::string> reported;
  for (const auto& request : demand.requests) {
    for (const auto& ask : request.alternatives) {
      if (!facts.classes->contains(ask.class_name) && reported.insert(ask.class_name).second)
        findings.push_back(missing_class(ask.class_name, request.origin, *facts.classes));
    }
  }
  return findings;
}

Findings unserved_limits(const Demand& demand, const Facts& facts) {
  Findings findings;
  for (const auto& [resource, count] : demand.limits) {
    if (class_serving(resource, facts).empty()) append(findings, unserved_limit(resource, facts));
  }
  return findings;
}

Findings dropped_fields(const std::vector<ClaimView>& claims) {
  struct GatedField {
    const char* name;
    const char* gate;
    const char* effect;
  };
  constexpr std::array fields{
      GatedField{"capacity", "DRAConsumableCapacity", "takes a whole device, or one equal share"},
      GatedField{"adminAccess", "DRAAdminAccess", "takes a device as any other would"}};
  Findings findings;
  for (const auto& view : claims) {
    const bool is_template = !view.entry.template_name.empty();
    const auto* object = is_template ? view.claim_template : view.claim;
    if (object == nullptr) continue;
    const auto manifest = applied_manifest(*object);
    for (const auto& field : fields) {
      if (!some_request_has(requested_devices(manifest, is_template), field.name) ||
          some_request_has(requested_devices(*object, is_template), field.name))
        continue;
      findings.push_back(
          {"missing-gate",
           fmt::format("The API server has dropped the field {} from {}, so the request {}.",
                       field.name, view.origin(), field.effect),
           {},
           fmt::format("Turn on the feature gate {}, and create the object again.", field.gate),
           false});
    }
  }
  return findings;
}

}  // namespace polydra::controller::kubectl::why
