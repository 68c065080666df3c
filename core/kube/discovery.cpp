#include "core/kube/discovery.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/json.hpp"
#include "core/base/text.hpp"

namespace polydra::core {
namespace {

bool lists_resource(ApiClient& api, const std::string& path, std::string_view plural,
                    const CallContext& call) {
  try {
    const auto served = api.get(path, call, {"resources{name}"});
    return std::ranges::any_of(items_of(served, "resources"),
                               [&](const Json& one) { return text_of(one, "name") == plural; });
  } catch (const ApiError& error) {
    if (error.status() != 404) throw;
    return false;
  }
}

}  // namespace

std::optional<KubernetesVersion> parse_kubernetes_version(const std::string& text) {
  const auto numbers =
      split(between(text.substr(0, text.find_first_of("-+")), "v", "").value_or(""), '.');
  KubernetesVersion version{};
  if (numbers.size() != version.size()) return std::nullopt;
  for (std::size_t i = 0; i < version.size(); ++i) {
    const auto number = parse_int(numbers[i]);
    if (!number) return std::nullopt;
    version.at(i) = static_cast<int>(*number);
  }
  return version;
}

std::string version_text(const KubernetesVersion& version) {
  return fmt::format("{}.{}.{}", version[0], version[1], version[2]);
}

std::optional<KubernetesVersion> server_version(ApiClient& api, const CallContext& call) {
  try {
    return parse_kubernetes_version(text_of(api.get("/version", call), "gitVersion"));
  } catch (const ApiError& error) {
    if (error.status() != 403 && error.status() != 404) throw;
    return std::nullopt;
  }
}

std::optional<std::string> Discovery::version(std::string_view group, std::string_view versions,
                                              std::string_view plural, const CallContext& call) {
  std::unique_lock lock(mutex_);
  if (const auto known = versions_.find(std::string(plural)); known != versions_.end())
    return known->second;
  lock.unlock();
  for (const auto& candidate : split(versions, ' ')) {
    if (!lists_resource(api_, fmt::format("/apis/{}/{}", group, candidate), plural, call)) continue;
    lock.lock();
    return versions_[std::string(plural)] = candidate;
  }
  return std::nullopt;
}

void Discovery::forget(std::string_view plural) {
  const std::lock_guard lock(mutex_);
  versions_.erase(std::string(plural));
}

}  // namespace polydra::core
