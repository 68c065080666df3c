// Records and the kubelet's checkpoint: nothing throws, and a record that is read can be rewritten.
#include <cstdlib>

#include "core/base/json.hpp"
#include "core/claims/store/kubelet_checkpoints.hpp"
#include "core/claims/store/record.hpp"
#include "core/model/state/checksums.hpp"

using namespace polydra::core;

namespace {

void check_record(const std::string& content) {
  const auto parsed = parse_record(content, "boot");
  if (parsed.length > content.size() || (!parsed.record && !parsed.damage)) std::abort();
  if (parsed.record && parse_record(record_line(*parsed.record), "boot").record != parsed.record) {
    std::abort();
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  const std::string text(data, size);
  check_record(text);
  parse_kubelet_state(text, "driver");
  parse_plugin_checkpoint(text);
  parse_kubelet_state(to_text({{"Data", text}}), "driver");
  // Sealed here, since no fuzzer would get past the checksum.
  const auto json = Json::parse(text.substr(0, 2000), nullptr, false);
  if (!json.is_discarded()) check_record(add_checksum(to_text(json)));
  return 0;
}
