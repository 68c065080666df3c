// The small parsers, and what sanitizes a backend's text: each result is valid, and stays as it is.
#include <cstdlib>

#include "core/base/clock.hpp"
#include "core/base/names.hpp"
#include "core/base/quantity.hpp"
#include "core/base/semver.hpp"
#include "core/base/text.hpp"
#include "core/devices/inventory/validation.hpp"

using namespace polydra::core;

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  const std::string text(data, size);
  const auto line = printable(text, 40);
  const auto version = to_semver(text);
  const auto quantity = parse_quantity(text);
  parse_timestamp(text);
  is_cdi_id(text);
  const bool sound = is_utf8(line) && line.size() <= 40 && printable(line, 40) == line &&
                     is_dns_label(to_dns_label(text)) &&
                     (!version || to_semver(*version) == version) &&
                     (!quantity || parse_quantity(format_quantity(*quantity)) == quantity);
  if (!sound) std::abort();
  return 0;
}
