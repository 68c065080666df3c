// The text of the Furiosa driver's files, and the backend's own record of its slots.
#include <cstdint>
#include <cstdlib>
#include <polydra/common/slot_table.hpp>

#include "furiosa/formats.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace polydra;
  const std::string text(data, data + size);
  if (const auto version = furiosa::parse_version(text)) {
    const auto again = version->release() + "~" + version->prerelease + ", " + version->metadata;
    if (furiosa::parse_version(again) != version) std::abort();
  }
  if (furiosa::parse_throttle_mask(text).value_or(0) < 0) std::abort();
  if (furiosa::hex_field(text, "CycleCount").value_or(0) < 0) std::abort();
  if (furiosa::per_core(text).size() != 8) std::abort();

  const auto records = common::detail::parse_slots(text);
  if (common::detail::parse_slots(common::detail::to_text(records)) != records) std::abort();
  return 0;
}
