// Config files and kubeconfigs: any content is taken, or refused with one of our own errors.
#include "core/base/error.hpp"
#include "core/kube/kubeconfig.hpp"
#include "core/model/settings/load.hpp"

using namespace polydra::core;

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  const std::string text(data, size);
  try {
    GivenConfig given{.general = {{"node_name", {.text = "node"}}}};
    read_toml(text, "config.toml", names_of(general_keys()), given);
    Config config;
    apply_settings(settings_of(config), "POLYDRA_", given.general, {});
  } catch (const Error&) {
  }
  try {
    parse_kubeconfigs({{"/kubeconfig", text}});
  } catch (const Error&) {
  }
  return 0;
}
