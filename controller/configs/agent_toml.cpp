#include "controller/configs/agent_toml.hpp"

#include "controller/configs/accelerator_config.hpp"
#include "core/base/files.hpp"

namespace polydra::controller {
namespace {

void append_table(const Json& table, const std::string& prefix, std::string& text) {
  for (const auto& entry : table.items()) {
    const auto& key = entry.key();
    const auto is_bare = [](char c) { return core::is_alphanumeric(c) || c == '_' || c == '-'; };
    if (key.empty() || !std::all_of(key.begin(), key.end(), is_bare))
      throw InvalidSpec("the key {} may have only letters, digits, _ and -", quote(prefix + key));
    if (entry.value().is_object()) {
      append_table(entry.value(), prefix + key + ".", text);
    } else if (!entry.value().is_null()) {
      text += fmt::format("{}{} = {}\n", prefix, key,
                          to_text(entry.value()));  // JSON's escapes are TOML's too.
    }
  }
}

std::string last_name(const std::string& path) { return core::fs::path(path).filename(); }

// The first directory with a name wins. So an image may replace a built-in backend, but whatever
// else is installed on a node can only add to them.
std::string backend_dirs(const AgentSpec& agent) {
  std::vector<std::string> directories;
  directories.reserve(agent.backend_images.size() + 2);
  for (const auto& image : agent.backend_images)
    directories.push_back(fmt::format("/backends/{}/{}", image.name, last_name(image.path)));
  directories.emplace_back("/usr/lib/dra-backends");
  if (!agent.paths.backends.empty())
    directories.push_back("/host-backends/" + last_name(agent.paths.backends));
  return join(directories, ":");
}

}  // namespace

std::string to_toml(const Json& table) {
  std::string text;
  append_table(table, "", text);
  return text;
}

std::string agent_toml(const AgentSpec& agent) {
  const auto& paths = agent.paths;
  auto config = agent.general;
  config.merge_patch({{"mode", agent.dra ? "dra" : "device-plugin"},
                      {"backend_dir", backend_dirs(agent)},
                      {"host_root", "/host"},
                      {"state_dir", paths.state},
                      {"cdi_dir", paths.cdi},
                      {"probe_dir", agent.needs.scratch()},
                      {"kubernetes", {{"kubelet_dir", paths.kubelet}}},
                      {"metrics", {{"listen", agent.listen}}},
                      {"labels", {{"feature_dir", "/features"}}},
                      {"backends", agent.backends}});
  if (!agent.dra) config["kubernetes"]["device_plugins_dir"] = device_plugins_dir;
  if (!agent.certificate_secret.empty()) {
    config["metrics"].update({{"tls_certificate", fmt::format("{}/tls.crt", certificate_directory)},
                              {"tls_key", fmt::format("{}/tls.key", certificate_directory)},
                              {"authentication", "kubernetes"}});
  }
  return to_toml(config);
}

}  // namespace polydra::controller
