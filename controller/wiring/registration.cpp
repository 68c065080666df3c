#include "controller/wiring/registration.hpp"

#include "core/base/formats/base64.hpp"

namespace polydra::controller::wiring {
namespace {

constexpr std::size_t max_authorities = 8;

std::string host_called(const Json& client) {
  if (const auto& service = member(client, "service"); service.is_object())
    return fmt::format("{}.{}.svc", text_of(service, "name"), text_of(service, "namespace"));
  const auto rest = core::between(text_of(client, "url"), "https://", "").value_or("");
  if (rest.starts_with('[')) return rest.substr(1, rest.find(']') - 1);
  return rest.substr(0, rest.find_first_of(":/"));
}

}  // namespace

Registration parse_registration(const Json& object) {
  Registration registration{parse_meta(object)};
  for (const auto& webhook : items_of(object, "webhooks")) {
    const auto& client = member(webhook, "clientConfig");
    const auto host = host_called(client);
    const auto allowed = [](char c) {
      return core::is_alphanumeric(c) || c == '.' || c == '-' || c == ':';
    };
    if (host.empty() || !std::all_of(host.begin(), host.end(), allowed))
      throw Error("the webhook's host {} cannot be in a certificate", quote(host));
    registration.names.insert(host);
    registration.trusted[text_of(webhook, "name")] =
        certificates_in(core::from_base64(text_of(client, "caBundle")).value_or(""));
  }
  if (registration.names.empty())
    throw Error("the MutatingWebhookConfiguration {} has no webhook", registration.meta.name);
  return registration;
}

std::optional<Json> trust_patch(const Registration& registration,
                                const std::vector<std::string>& needed, bool keep_others) {
  const auto has = [](const std::vector<std::string>& all, const std::string& one) {
    return std::find(all.begin(), all.end(), one) != all.end();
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

}  // namespace polydra::controller::wiring
