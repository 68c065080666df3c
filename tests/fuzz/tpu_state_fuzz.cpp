// The two JSON files that the TPU backend finds on disk: its own, and that of Google's driver.
#include <cstdint>
#include <cstdlib>
#include <stdexcept>

#include "tpu/rules/checkpoint.hpp"
#include "tpu/rules/persisted_state.hpp"

namespace {

using namespace polydra::tpu;

void try_checkpoint(const std::string& text) {
  try {
    for (const auto& claim : parse_checkpoint(text)) {
      if (claim.first.find_first_of("/.") != std::string::npos) std::abort();
    }
  } catch (const std::runtime_error&) {
    return;
  }
}

void try_state(const std::string& text) {
  PersistedState state;
  try {
    state = parse_state(text);
  } catch (const std::runtime_error&) {
    return;
  }
  if (parse_state(to_text(state)) != state) std::abort();
  chip_indexes(state.table, 8);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string text(data, data + size);
  try_state(text);
  try_checkpoint(text);
  // No fuzzer guesses a checksum, so the input is also tried with the right one.
  const auto rest = R"(,"v1":{"preparedClaims":)" + text + "}}";
  const std::string opening = R"({"checksum":)";
  try_checkpoint(opening + std::to_string(checkpoint_checksum(opening + "0" + rest)) + rest);
  return 0;
}
