#pragma once

#include <string>

#include "core/status/report/report.hpp"

namespace polydra::core {

/// The page links to itself with this query parameter, to be served with Refresh::paused.
inline constexpr const char* paused_parameter = "paused";

enum class Refresh { automatic, paused };

/// Returns a complete HTML document, which runs no script and fetches nothing.
std::string render_status_page(const NodeReport& report, Refresh refresh = Refresh::automatic);

}  // namespace polydra::core
