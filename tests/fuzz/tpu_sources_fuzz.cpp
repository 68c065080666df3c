// Whatever a file or the metadata server says is either refused or gives usable variables.
#include <cstdint>
#include <cstdlib>
#include <polydra/common/pci.hpp>
#include <stdexcept>

#include "tpu/rules/edits.hpp"
#include "tpu/rules/metadata.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace polydra::tpu;
  const std::string text(data, data + size);
  polydra::common::parse_aer_total(text);

  Answers answers;
  for (const auto& path : slice_paths()) answers[path] = text;
  for (const auto& path : notice_paths()) answers[path] = text;
  find_notice(answers, 0);

  Hardware hardware;
  for (int number = 0; number <= static_cast<int>(size % 8); ++number) {
    hardware.chips.push_back({.id = std::to_string(number), .number = number});
  }
  Machine machine;
  try {
    machine = assemble(merge(metadata_sources(answers)), hardware, updated({}, hardware, {}, 0));
  } catch (const std::runtime_error&) {
    return 0;
  }
  for (const auto& variable : host_variables(machine, "")) {
    const auto& value = variable.second;
    if (value.empty() || value.find('\0') != std::string::npos) std::abort();
  }
  return 0;
}
