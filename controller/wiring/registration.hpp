// What we read of the MutatingWebhookConfiguration, and the one thing that we write to it.
#pragma once

#include "controller/objects/meta.hpp"
#include "controller/wiring/certificate.hpp"

namespace polydra::controller::wiring {

struct Registration {
  Meta meta;
  /// Those by which the API server calls us.
  HostNames names{};
  /// The caBundle of each webhook, by its name.
  std::map<std::string, std::vector<std::string>> trusted{};
};

/// Throws if it has no webhook, or one whose address cannot be in a certificate.
Registration parse_registration(const Json& object);

/// A strategic patch after which every webhook trusts `needed`; nothing if no change is due. Other
/// authorities stay if `keep_others`, since another replica may still depend on one.
std::optional<Json> trust_patch(const Registration& registration,
                                const std::vector<std::string>& needed, bool keep_others);

}  // namespace polydra::controller::wiring
