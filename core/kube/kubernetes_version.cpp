#include "core/kube/kubernetes_version.hpp"

#include <fmt/core.h>

#include "core/base/text.hpp"

namespace polydra::core {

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

}  // namespace polydra::core
