#pragma once

#include "controller/runtime/api.hpp"

namespace polydra::controller {

inline constexpr auto retry_refused_after = 1min;

/// Applies a manifest when it or its object has changed since the last time. For one thread.
class Applier {
 public:
  explicit Applier(Api& api) : api_(api) {}

  /// `stored` is the object as a cache has it, or null. Returns its generation. Throws InvalidSpec
  /// if the server refuses the manifest for its content, then and until the manifest changes.
  std::int64_t apply(const Resource& resource, const Json& manifest, const Meta* stored);

  /// Forgets the objects that were not applied since the last sweep.
  void sweep();

 private:
  struct Applied {
    Json manifest;
    Meta result{};
    std::string refusal{};
    TimePoint refused_until{};
    bool wanted = true;

    [[nodiscard]] bool is_intact(const Meta* stored) const;
  };

  Api& api_;
  std::map<std::string, Applied> applied_;
};

}  // namespace polydra::controller
