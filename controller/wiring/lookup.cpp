#include "controller/wiring/lookup.hpp"

namespace polydra::controller::wiring {

Lookup file_lookup(const std::string& namespace_name, const std::vector<Json>& others) {
  const auto find = [namespace_name, &others](const Resource& resource,
                                              const std::string& name) -> std::optional<Json> {
    const Json* found = nullptr;
    for (const auto& object : others) {
      if (text_of(object, "kind") != resource.kind) continue;
      const auto meta = parse_meta(object);
      const bool near = meta.namespace_name.empty() || namespace_name.empty() ||
                        meta.namespace_name == namespace_name;
      if (!near || (!name.empty() && meta.name != name)) continue;
      if (found != nullptr && name.empty()) return std::nullopt;
      if (found != nullptr) throw Error("the file has the {} {} twice", resource.kind, quote(name));
      found = &object;
    }
    if (found == nullptr) return std::nullopt;
    return std::make_optional(*found);
  };
  return {find, true};
}

}  // namespace polydra::controller::wiring
