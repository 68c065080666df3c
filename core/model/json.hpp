// The model as JSON, both for commands and on disk. Stored state depends on these names, so
// members are only ever added; a missing one keeps its default and an unknown one is ignored.
#pragma once

#include <nlohmann/json.hpp>

#include "core/kube/device_states.hpp"
#include "core/model/claim_devices.hpp"
#include "core/model/description.hpp"

template <class T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(json& out, const std::optional<T>& value) {
    if (value) out = *value;
  }
  static void from_json(const json& in, std::optional<T>& value) {
    value = in.is_null() ? std::nullopt : std::optional(in.get<T>());
  }
};

#define POLYDRA_DECLARE_JSON(Type)                                                               \
  void to_json(nlohmann::json& json, const Type& value);                                         \
  void from_json(const nlohmann::json& json, Type& value); /* NOLINT(bugprone-macro-parentheses) \
                                                            */

#define POLYDRA_JSON_WRITE(name) json[#name] = value.name;
#define POLYDRA_JSON_READ(name) \
  if (const auto found = json.find(#name); found != json.end()) found->get_to(value.name);

// Unlike the library's own macros this is not inline, so each conversion is compiled only once.
#define POLYDRA_DEFINE_JSON(Type, ...)                                                             \
  void to_json(nlohmann::json& json, const Type& value) {                                          \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(POLYDRA_JSON_WRITE, __VA_ARGS__))                     \
  }                                                                                                \
  void from_json(const nlohmann::json& json, Type& value) /* NOLINT(bugprone-macro-parentheses) */ \
  {                                                                                                \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(POLYDRA_JSON_READ, __VA_ARGS__))                      \
  }

namespace polydra::core {

POLYDRA_DECLARE_JSON(Cordon)
POLYDRA_DECLARE_JSON(Description)
POLYDRA_DECLARE_JSON(Device)
POLYDRA_DECLARE_JSON(HealthReport)
POLYDRA_DECLARE_JSON(Notice)
POLYDRA_DECLARE_JSON(Reading)
POLYDRA_DECLARE_JSON(HeldDevice)

}  // namespace polydra::core
