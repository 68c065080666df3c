// A tenant's pod with its owners, and a profile: each is understood, or refused with an Error.
#include "controller/rank_injection/admission.hpp"
#include "core/base/formats/yaml.hpp"

using namespace polydra::controller;
using namespace polydra::controller::rank_injection;

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  static const auto profiles = load_profiles({});
  const std::string_view text(data, size);
  try {
    const auto documents = polydra::core::parse_documents(text, "input");
    if (documents.empty()) return 0;
    if (documents.front().contains("env")) parse_profile("own", text, "input");
    auto lookup = file_lookup("", documents);
    lookup.is_file = size % 2 == 0;
    to_text(admitting({}, plan_injection(parse_pod(documents.front()), profiles, lookup)));
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
