#pragma once

#include <yaml-cpp/binary.h>

#include <string>

namespace polydra::controller::wiring {

inline std::string to_base64(std::string_view bytes) {
  return YAML::EncodeBase64(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
}

/// Empty if the text is not base64.
inline std::string from_base64(const std::string& text) {
  const auto bytes = YAML::DecodeBase64(text);
  return {bytes.begin(), bytes.end()};
}

}  // namespace polydra::controller::wiring
