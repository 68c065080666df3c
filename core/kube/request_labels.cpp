#include "core/kube/request_labels.hpp"

#include "core/base/text.hpp"

namespace polydra::core {
namespace {

/// From /api/v1/... or /apis/GROUP/VERSION/..., without the names, which are unbounded.
std::string resource_in(const std::string& path) {
  auto parts = split(path.substr(1, path.find('?') - 1), '/');
  std::size_t first = parts[0] == "api" ? 2 : 3;
  if (parts.size() > first + 2 && parts[first] == "namespaces") first += 2;
  if (parts.size() <= first) return "discovery";
  return parts.size() > first + 2 ? parts[first] + "/" + parts[first + 2] : parts[first];
}

}  // namespace

TextMap request_labels(const std::string& method, const std::string& path, long status) {
  return {{"method", path.find("watch=") == std::string::npos ? method : "WATCH"},
          {"resource", resource_in(path)},
          {"code", status == 0 ? "none" : std::to_string(status)}};
}

}  // namespace polydra::core
