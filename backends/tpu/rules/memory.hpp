// What the backend keeps across restarts.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tpu/rules/facts.hpp"
#include "tpu/rules/roster.hpp"

namespace polydra::tpu {

using LastAnswers = std::map<std::string, Facts>;  ///< By the source's name.

struct Memory {
  Roster roster;
  LastAnswers answers;

  bool operator==(const Memory&) const = default;
};

/// Notes what remote sources say, and lets what they last said stand in while they are silent.
void recall(std::vector<Source>& remote_sources, LastAnswers& answers);

/// Whether sources that last described the slice now answer, but know nothing of it.
bool have_gone_blank(const std::vector<Source>& remote_sources, const LastAnswers& answers);

std::string to_text(const Memory& memory);

/// Throws std::runtime_error if the text is damaged. Members of other versions are ignored.
Memory parse_memory(std::string_view text);

}  // namespace polydra::tpu
