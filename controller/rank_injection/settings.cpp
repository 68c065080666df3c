#include "controller/rank_injection/settings.hpp"

#include "core/base/names.hpp"

namespace polydra::controller {

Settings wiring_settings(WiringSettings& settings) {
  using Value = const core::GivenValue&;
  using Key = const std::string&;
  const auto name_in = [](std::string& target) {
    return [&target](Value value, Key key) {
      target = core::as_text(value, key);
      if (!core::is_dns_subdomain(target)) core::refuse(value, key, "a DNS name");
    };
  };
  return {
      bool_setting("wiring.enabled", false, "Serve the webhook that wires a job's workers",
                   settings.enabled),
      {"wiring.listen", "127.0.0.1:9443", "Where this webhook and that of tpu_limits are served",
       [&](Value value, Key key) {
         const auto endpoint = core::as_endpoint(value, key);
         if (!endpoint) core::refuse(value, key, R"(like ":9443")");
         settings.listen = *endpoint;
       }},
      {"wiring.configuration", "polydra-wiring",
       "The MutatingWebhookConfiguration, whose caBundle is kept current",
       name_in(settings.configuration)},
      {"wiring.secret", "polydra-wiring", "The Secret that the certificate is kept in",
       name_in(settings.secret)},
      {"wiring.certificate_seconds", "7776000",
       "A certificate's lifetime; it is replaced after two thirds",
       [&](Value value, Key key) {
         settings.certificate_lifetime =
             std::chrono::seconds(core::as_int(value, key, 6, 315'360'000));
       }},
      {"wiring.profile_dir", "", "A directory with more profiles, each a NAME.yaml",
       [&](Value value, Key key) { settings.profile_dir = core::as_path_or(value, key, {}); }},
  };
}

}  // namespace polydra::controller
