#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

namespace polydra::tpu {

constexpr int max_json_depth = 64;

/// Throws std::runtime_error, with a cause that starts with "it", unless the text is JSON of at
/// most max_json_depth levels. Copying, comparing and printing a value recurse, so a deeper one
/// could overflow the stack.
nlohmann::json parse_json(std::string_view text);

}  // namespace polydra::tpu
