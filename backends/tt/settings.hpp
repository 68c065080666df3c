#pragma once

#include <polydra/host.hpp>
#include <polydra/sinks.hpp>

namespace polydra::tt {

inline constexpr const char* reset_parameter = "reset";
inline constexpr const char* mesh_descriptor_parameter = "mesh_descriptor";

enum class ResetPolicy { never, on_request, always };

struct Settings {
  std::string fabric_address;
  std::string fabric_controller_address;
  ResetPolicy reset = ResetPolicy::never;
  bool reset_beside_busy_chips = false;
  std::optional<std::int64_t> max_celsius;
};

void describe_settings(Description out);
Settings read_settings(const Host& host);

}  // namespace polydra::tt
