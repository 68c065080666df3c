// What the backend keeps across restarts.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tpu/rules/chip_table.hpp"
#include "tpu/rules/facts.hpp"

namespace polydra::tpu {

using LastAnswers = std::map<std::string, Facts>;  ///< By the source's name.

struct PersistedState {
  ChipTable table;
  LastAnswers answers;

  bool operator==(const PersistedState&) const = default;
};

/// Notes what remote sources say, and lets what they last said stand in while they are silent.
void apply_last_answers(std::vector<Source>& remote_sources, LastAnswers& answers);

/// Whether sources that last described the slice now answer, but know nothing of it.
bool lost_slice_description(const std::vector<Source>& remote_sources, const LastAnswers& answers);

std::string to_text(const PersistedState& state);

/// Throws std::runtime_error if the text is damaged. Members of other versions are ignored.
PersistedState parse_state(std::string_view text);

}  // namespace polydra::tpu
