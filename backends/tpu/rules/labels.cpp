#include "tpu/rules/labels.hpp"

#include "common/text.hpp"

namespace polydra::tpu {
namespace {

constexpr const char* own_list = "from-polydra";

std::string key_of(std::string_view name) { return std::string("tpu.google.com/").append(name); }

}  // namespace

KeyValues labels_for(const Slice& slice, const MergedFacts& merged,
                     const std::optional<Facts>& labelled) {
  KeyValues labels{{key_of("present"), "true"}};
  if (!labelled) return labels;
  // A label that someone else set is never overwritten, since it is one of this backend's sources.
  const auto add = [&](const char* name, const std::string& theirs, const std::string& value) {
    if (!theirs.empty()) return;
    labels[key_of(name)] = value;
    auto& own = labels[key_of(own_list)];
    own.append(own.empty() ? "" : ".").append(name);
  };
  add("accelerator", labelled->accelerator, slice.accelerator.name);
  add("chip-count", labelled->chip_count, std::to_string(slice.chip_count));
  // That a host stands alone is only assumed, and this label is how an operator says otherwise.
  const bool is_assumed =
      slice.is_single_host() && merged.topology.value.empty() && merged.slice_cores.value.empty();
  if (slice.shape && !is_assumed) add("topology", labelled->topology, slice.topology);
  return labels;
}

KeyValues without_own_labels(KeyValues labels) {
  if (const auto own = labels.extract(key_of(own_list))) {
    for (const auto name : common::split(own.mapped(), '.')) labels.erase(key_of(name));
  }
  return labels;
}

}  // namespace polydra::tpu
