#include "controller/rank_injection/certificate_rotator.hpp"

#include "core/base/clock.hpp"
#include "core/base/formats/base64.hpp"
#include "core/kube/watch.hpp"

namespace polydra::controller::rank_injection {
namespace {

constexpr Metric expiry_gauge{"wiring_certificate_expiry_seconds",
                              "When the certificate that this replica serves ends, in Unix time."};
constexpr Metric issued_counter{"wiring_certificates_issued_total",
                                "Certificates that this replica made and stored."};

// API servers learn of a new caBundle by a watch, and nothing tells when all of them have.
constexpr Duration least_settling = 1s;
constexpr Duration most_settling = 1min;

constexpr std::size_t max_authorities = 8;

std::string host_called(const Json& client) {
  if (const auto& service = member(client, "service"); service.is_object())
    return fmt::format("{}.{}.svc", text_of(service, "name"), text_of(service, "namespace"));
  const auto rest = core::between(text_of(client, "url"), "https://", "").value_or("");
  if (rest.starts_with('[')) return rest.substr(1, rest.find(']') - 1);
  return rest.substr(0, rest.find_first_of(":/"));
}

// Throws if it has no webhook, or one whose address cannot be in a certificate.
Registration parse_registration(const Json& object) {
  Registration registration{parse_meta(object)};
  for (const auto& webhook : items_of(object, "webhooks")) {
    const auto& client = member(webhook, "clientConfig");
    const auto host = host_called(client);
    const auto allowed = [](char c) {
      return core::is_alphanumeric(c) || c == '.' || c == '-' || c == ':';
    };
    if (host.empty() || !std::ranges::all_of(host, allowed))
      throw Error("the webhook's host {} cannot be in a certificate", quote(host));
    registration.names.insert(host);
    registration.trusted[text_of(webhook, "name")] =
        certificates_in(core::from_base64(text_of(client, "caBundle")).value_or(""));
  }
  if (registration.names.empty())
    throw Error("the MutatingWebhookConfiguration {} has no webhook", registration.meta.name);
  return registration;
}

// A strategic patch after which every webhook trusts `needed`; nothing if no change is due. Other
// authorities stay if `keep_others`, since another replica may still depend on one.
std::optional<Json> trust_patch(const Registration& registration,
                                const std::vector<std::string>& needed, bool keep_others) {
  const auto has = [](const std::vector<std::string>& all, const std::string& one) {
    return std::ranges::find(all, one) != all.end();
  };
  auto webhooks = Json::array();
  for (const auto& [name, trusted] : registration.trusted) {
    auto wanted = trusted;
    for (const auto& authority : needed) {
      if (!has(wanted, authority)) wanted.push_back(authority);
    }
    // The oldest go first.
    for (auto one = wanted.begin(); one != wanted.end();) {
      const bool stays = has(needed, *one) || (keep_others && wanted.size() <= max_authorities);
      one = stays ? one + 1 : wanted.erase(one);
    }
    if (wanted == trusted) continue;
    webhooks.push_back(
        {{"name", name}, {"clientConfig", {{"caBundle", core::to_base64(join(wanted, ""))}}}});
  }
  if (webhooks.empty()) return std::nullopt;
  return Json{{"metadata", {{"resourceVersion", registration.meta.version.text}}},
              {"webhooks", std::move(webhooks)}};
}

CertificateTexts texts_in(const Json& secret) {
  const auto& data = member(secret, "data");
  return {core::from_base64(text_of(data, "ca.crt")).value_or(""),
          core::from_base64(text_of(data, "tls.crt")).value_or(""),
          core::from_base64(text_of(data, "tls.key")).value_or("")};
}

// Empty if the stored certificate can stay. One with a shorter lifetime than ours can, so that
// replicas with different settings come to agree.
std::string_view why_replace(const std::optional<Certificate>& stored, const HostNames& names,
                             std::chrono::seconds lifetime) {
  if (!stored) return "had no valid one";
  if (!stored->covers(names)) return "had one for another name";
  if (stored->lifetime() > lifetime) return "had one that outlives wiring.certificate_seconds";
  return wall_time() >= stored->renewal() ? "had one that expires soon" : "";
}

}  // namespace

CertificateRotator::CertificateRotator(core::ApiClient& client, Metrics& metrics,
                                       const WiringSettings& settings,
                                       const std::string& own_namespace)
    : client_(client),
      metrics_(metrics),
      configuration_(settings.configuration),
      secret_{own_namespace, settings.secret},
      lifetime_(settings.certificate_lifetime) {
  metrics_.count(issued_counter, {}, 0);
  worker_.start("wiring", [this](const std::stop_token& stop) { return step(stop); });
  watches_.push_back(watch(resources::mutating_webhooks, {"", configuration_}));
  watches_.push_back(watch(resources::secrets, secret_));
}

std::jthread CertificateRotator::watch(const Resource& resource, const ObjectName& name) {
  auto path = Api(client_, {}).path(resource, {name.namespace_name}) + "?" +
              field_query("metadata.name=" + name.name);
  return std::jthread([this, path = std::move(path)](const std::stop_token& stop) {
    core::watch_forever(client_,
                        {.path = [&](const core::CallContext&) { return path; },
                         .on_event = [this](const core::WatchEvent&) { worker_.wake(); },
                         .on_gap = [this] { worker_.wake(); }},
                        stop);
  });
}

std::string CertificateRotator::problem() const {
  const auto certificate = serving();
  if (certificate && wall_time() < certificate->expiry()) return "";
  const auto error = last_error_.get();
  return fmt::format("the webhook {}{}{}",
                     certificate ? "has an expired certificate" : "has no trusted certificate yet",
                     error.empty() ? "" : ": ", error);
}

TimePoint CertificateRotator::step(const std::stop_token& stop) {
  Api api(client_, stop);
  try {
    const auto due = keep(api);
    last_error_.set("");
    return due;
  } catch (const Error& error) {
    const auto* refused = dynamic_cast<const ApiError*>(&error);
    if (refused != nullptr && refused->status() == 409) return after(core::jittered(50ms));
    last_error_.set(error.what());
    throw;
  }
}

TimePoint CertificateRotator::keep(Api& api) {
  const auto object = api.find(resources::mutating_webhooks, {"", configuration_});
  if (!object) {
    throw Error(
        "there is no MutatingWebhookConfiguration {}; create it, or set wiring.configuration",
        configuration_);
  }
  const auto registration = parse_registration(*object);
  const auto stored = stored_certificate(api, registration);
  const auto served = serving();
  const auto is_served = [&] { return served && served->authority() == stored.authority(); };
  const auto settling = std::clamp<Duration>(stored.lifetime() / 12, least_settling, most_settling);

  const auto was_trusted = std::ranges::all_of(registration.trusted, [&](const auto& bundle) {
    return std::ranges::count(bundle.second, stored.authority()) > 0;
  });
  const bool is_known = was_trusted && trusted_ == stored.authority();
  // By then every other replica has changed over too.
  const auto pruning = [&] { return trusted_since_ + 3 * settling; };
  std::vector<std::string> needed{stored.authority()};
  if (served && !is_served()) needed.insert(needed.begin(), served->authority());
  const bool prunes = is_known && is_served() && Clock::now() >= pruning();
  if (const auto patch = trust_patch(registration, needed, !prunes)) {
    api.patch(resources::mutating_webhooks, registration.meta, *patch, Patch::strategic);
    log::info("wiring: updated the caBundle of {}", configuration_);
  }
  if (!is_known) {
    trusted_ = stored.authority();
    trusted_since_ = Clock::now();
  }

  const auto renewal = std::min(steady_time(stored.renewal()), after(10min));
  if (!is_served()) {
    const bool can_wait = served && served->covers(registration.names) &&
                          steady_time(served->expiry()) > trusted_since_ + settling;
    const auto change = trusted_since_ + (can_wait ? settling : least_settling);
    if (Clock::now() < change) return std::min(change, renewal);
    serving_.set(stored);
    metrics_.set(expiry_gauge, {{TextMap(), static_cast<double>(stored.expiry())}});
    log::info("wiring: {}", served ? "serving the new certificate" : "running");
  }
  return prunes ? renewal : std::min(pruning(), renewal);
}

Certificate CertificateRotator::stored_certificate(Api& api, const Registration& registration) {
  const auto secret = api.find(resources::secrets, secret_);
  auto stored = secret ? Certificate::parse(texts_in(*secret)) : std::nullopt;
  const auto why = why_replace(stored, registration.names, lifetime_);
  if (!why.empty()) {
    const auto texts = issue_certificate(registration.names, wall_time(), lifetime_);
    store(api, texts, secret, registration.meta);
    metrics_.count(issued_counter);
    log::info("wiring: made a certificate, since the Secret {} {}", secret_.key(), why);
    stored = Certificate::parse(texts);
  }
  if (!stored) throw Error("OpenSSL cannot read the certificate that it made");
  return std::move(*stored);
}

void CertificateRotator::store(Api& api, const CertificateTexts& texts,
                               const std::optional<Json>& secret, const Meta& owner) {
  Json object{{"data",
               {{"ca.crt", core::to_base64(texts.authority)},
                {"tls.crt", core::to_base64(texts.certificate)},
                {"tls.key", core::to_base64(texts.key)}}}};
  if (secret) {
    object["metadata"]["resourceVersion"] = parse_meta(*secret).version.text;
    api.patch(resources::secrets, secret_, std::move(object));
    return;
  }
  // So that it goes when the webhook is uninstalled.
  const auto reference = owner_json(
      {"admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", owner.name, owner.uid});
  object["type"] = "kubernetes.io/tls";
  object["metadata"] = {{"namespace", secret_.namespace_name},
                        {"name", secret_.name},
                        {"ownerReferences", Json::array({reference})}};
  api.create(resources::secrets, std::move(object));
}

}  // namespace polydra::controller::rank_injection
