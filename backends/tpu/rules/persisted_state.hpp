// What the backend keeps across restarts, in host.json.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tpu/rules/chip_table.hpp"
#include "tpu/rules/facts.hpp"

namespace polydra::tpu {

/// These keys read like messages, but they are part of the stored format and must never change.
namespace stored_key {
constexpr const char* kube_labels = "the metadata server's kube-labels";
constexpr const char* tpu_env = "the metadata server's tpu-env";
constexpr const char* workers = "the metadata server's worker attributes";
constexpr const char* node_labels = "the node's labels";
}  // namespace stored_key

using LastAnswers = std::map<std::string, Facts>;  ///< By the source's stored key.

struct PersistedState {
  ChipTable table;
  LastAnswers answers;
  KeyValues partition_ids;  ///< By topology, as the metadata server last gave them.

  bool operator==(const PersistedState&) const = default;
};

/// Records the facts of each source that has answered, and gives the others their last facts.
void apply_last_answers(std::vector<Source>& remote_sources, LastAnswers& answers);

/// Whether sources that last described the slice now answer, but know nothing of it.
bool lost_slice_description(const std::vector<Source>& remote_sources, const LastAnswers& answers);

std::string to_text(const PersistedState& state);

/// Throws std::runtime_error if the text is damaged. Members of other versions are ignored.
PersistedState parse_state(std::string_view text);

}  // namespace polydra::tpu
