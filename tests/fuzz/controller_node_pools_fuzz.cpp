// Whatever a tenant writes, a pool names its true owner, and has none but the settings' account.
#include <cstdlib>

#include "controller/node_pools/design/identity.hpp"
#include "controller/node_pools/explanation.hpp"
#include "core/base/names.hpp"

using namespace polydra;
using namespace polydra::controller;

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  try {
    const auto input = core::parse_json({data, size}, "the input");
    const auto& pod = member(input, "pod");
    const auto pool = explain_node_pool(pod, items_of(input, "others"), {}).node_pool;
    if (pool.is_null()) return 0;
    const auto& config = member(pool, "config");
    const auto owner = pools::owner_in(text_map_of(config, "labels"));
    const auto home = parse_meta(pod).namespace_name;
    const auto name = text_of(pool, "name");
    const bool sound = owner && owner->namespace_name == (home.empty() ? "default" : home) &&
                       !config.contains("serviceAccount") && core::is_dns_label(name) &&
                       name.size() <= 40 && int_of(pool, "initialNodeCount") > 0;
    if (!sound) std::abort();
  } catch (const Error&) {
    // A refusal.
  }
  return 0;
}
