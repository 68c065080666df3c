#include "core/claims/prepare/parameters.hpp"

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/claims/prepare/joined_requests.hpp"

namespace polydra::core {
namespace {

bool applies_to(const OpaqueConfig& config, const AllocatedDevice& device) {
  return config.driver == device.driver &&
         (config.requests.empty() || std::ranges::any_of(config.requests, [&](const auto& name) {
            return name == device.request || name == main_request(device.request);
          }));
}

const char* origin_of(const OpaqueConfig& config) {
  return config.from_class ? "the DeviceClass's config" : "the claim's config";
}

std::string header_field(const GivenValues& given, const std::string& name, const char* origin) {
  const auto found = given.find(name);
  if (found == given.end()) return {};
  auto value = found->second;
  value.origin = origin;
  return checked_value(value, OptionType::string, name);
}

/// Returns empty if the config has no kind, or the backend describes none.
std::string checked_kind(const GivenValues& given, const std::vector<ConfigKind>& kinds,
                         const char* origin) {
  auto kind = kinds.empty() ? "" : header_field(given, "kind", origin);
  if (kind.empty()) return {};
  const auto version = header_field(given, "apiVersion", origin);
  std::vector<std::string> known;
  for (const auto& one : kinds) {
    const bool any_version = one.api_version.empty();
    if (one.name == kind && (any_version || version.empty() || one.api_version == version))
      return kind;
    known.push_back(any_version ? one.name : one.name + " of " + one.api_version);
  }
  throw Error("{}: unknown kind {}{}; this driver takes {}", origin, quote(kind),
              version.empty() ? "" : " of " + quote(version), join(known));
}

void apply(const GivenValues& given, const std::vector<Option>& options, const char* origin,
           TextMap& into) {
  for (auto [name, value] : given) {
    const auto top = name.substr(0, name.find('.'));
    if (top == "apiVersion" || top == "kind") continue;
    const auto* option = find_option(options, name);
    value.origin = origin;
    if (option != nullptr) {
      into[name] = checked_value(value, option->type, name);
    } else if (name == with_requests_parameter || name == with_requests_key) {
      into[with_requests_key] = checked_value(value, OptionType::list, name);
    } else if (!has_members(options, name)) {
      throw Error("{}: unknown parameter {}; {}", origin, quote(name),
                  options.empty() ? "this driver takes none"
                                  : "the nearest valid one is " + nearest(name, names_of(options)));
    } else if (value.shape != GivenValue::Shape::object) {
      throw Error("{}: {} must be an object", origin, name);
    }
  }
}

}  // namespace

TextMap parameters_for(const AllocatedDevice& allocated, const Device& device,
                       const std::vector<OpaqueConfig>& configs, const Description& backend) {
  auto parameters = defaults_of(backend.parameters);
  const auto take = [&](const OpaqueConfig& config) {
    const auto* origin = origin_of(config);
    if (!config.parameters) throw Error("{}: the parameters are not a JSON object", origin);
    const auto kind = checked_kind(*config.parameters, backend.kinds, origin);
    if (!kind.empty() && !device.config_kind.empty() && kind != device.config_kind) {
      // A config for every request is meant for whichever devices take its kind.
      if (config.requests.empty()) return;
      throw Error("{}: request {} has the device {}, which takes the kind {}, not {}", origin,
                  quote(allocated.request), device.name, device.config_kind, kind);
    }
    if (!kind.empty()) {
      auto joined = parameters.extract(with_requests_key);
      parameters = defaults_of(backend.parameters);
      parameters.insert(std::move(joined));
      parameters["kind"] = kind;
    }
    apply(*config.parameters, backend.parameters, origin, parameters);
  };
  for (const bool from_class : {true, false}) {
    for (const auto& config : configs) {
      if (config.from_class == from_class && applies_to(config, allocated)) take(config);
    }
  }
  return parameters;
}

}  // namespace polydra::core
