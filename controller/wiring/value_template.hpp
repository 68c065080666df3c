#pragma once

#include "controller/objects/basics.hpp"

namespace polydra::controller::wiring {

/// What a profile can say about a container. docs/wiring.md defines each.
enum class Fact {
  rank,
  world_size,
  hosts,
  coordinator,
  slice,
  slices,
  slices_coordinator,
  slice_rank,
  slice_size,
  slice_hosts,
  slice_process,
  slice_addresses,
  port,
  host,
  job,
  namespace_name,
};

struct Placeholder {
  Fact fact{};
  std::optional<std::int64_t> port{};
};

/// Text in which ${fact} and ${fact:port} are replaced, and $${ stands for ${.
class ValueTemplate {
 public:
  /// Throws at an unknown fact, or a port that is missing, unwanted or out of range.
  explicit ValueTemplate(std::string_view text);

  [[nodiscard]] std::string filled(const std::function<std::string(Placeholder)>& value_of) const;

 private:
  /// Each with the text before it.
  std::vector<std::pair<std::string, Placeholder>> parts_;
  std::string tail_;
};

}  // namespace polydra::controller::wiring
