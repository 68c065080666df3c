#include "controller/configs/accelerator_config.hpp"
#include "controller/configs/agent_spec.hpp"
#include "unit/catch.hpp"

namespace polydra::controller {
namespace {

/// Why a hardened release refuses the spec, or nothing.
std::string hardened_refusal(std::string_view spec) {
  const auto defaults = core::parse_json(
      R"({"image": "polydra", "podLabels": {"app": "polydra"},
          "hardened": {"certificateSecret": "tls", "podSelector": {"app": "polydra"}}})",
      "the defaults");
  const AcceleratorConfig config{{}, core::parse_json(spec, "the spec"), {}};
  try {
    parse_agent_spec(config.spec_over(defaults));
    return "";
  } catch (const InvalidSpec& error) {
    return error.what();
  }
}

TEST_CASE("a config that contradicts a hardened release is refused by the field's name") {
  const TextMap specs{
      {"hostNetwork", R"({"hostNetwork": true})"},
      {"privileged", R"({"privileged": true})"},
      {"backends.tpu.tune_network", R"({"backends": {"tpu": {"tune_network": true}}})"},
      {"backends.tpu.allow_unsafe_interrupts",
       R"({"backends": {"tpu": {"allow_unsafe_interrupts": true}}})"},
      {"backends.tt.reset", R"({"backends": {"tt": {"reset": "always"}}})"},
      {"backends.nvidia.enabled", R"({"backends": {"nvidia": {"enabled": true}}})"},
      {"backends.amd.enabled", R"({"backends": {"amd": {"enabled": true}}})"},
      {"a loopback address in backends.tt.fabric_address",
       R"({"backends": {"tt": {"fabric_address": "127.0.0.1:50053"}}})"},
      {"env sets POLYDRA_METRICS_AUTHENTICATION",
       R"({"env": [{"name": "POLYDRA_METRICS_AUTHENTICATION", "value": "none"}]})"},
      {"podLabels changes app", R"({"podLabels": {"app": "other"}})"}};
  for (const auto& one : specs) {
    const auto refusal = hardened_refusal(one.second);
    CHECK(refusal.substr(0, one.first.size()) == one.first);
  }
}

TEST_CASE("a hardened release accepts what only resembles a contradiction") {
  for (const auto* spec : {R"({"hostNetwork": false, "privileged": false})",
                           R"({"backends": {"tt": {"reset": "always", "enabled": false}}})",
                           R"({"backends": {"tt": {"reset": "never", "fabric_address": "a:1"}}})",
                           R"({"backends": {"amd": {"enabled": true}},
                               "backendImages": [{"name": "amd", "image": "own"}]})",
                           R"({"podLabels": {"team": "ml"}})"}) {
    CHECK(hardened_refusal(spec).empty());
  }
}

}  // namespace
}  // namespace polydra::controller
