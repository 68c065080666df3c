#include "core/cli/doctor/runtime_config.hpp"

#include <fnmatch.h>
#include <toml++/toml.h>

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/formats/yaml.hpp"
#include "core/base/json.hpp"
#include "core/config/toml_file.hpp"

namespace polydra::core {
namespace {

constexpr std::size_t max_runtime_file_size = mib;
constexpr std::size_t max_imports = 1000;

using Table = toml::node_view<const toml::node>;

toml::table read_table(const fs::path& root, const fs::path& file) {
  const auto content = read_required_file(under(root, file), max_runtime_file_size);
  require_shallow_toml(content, file);
  try {
    return toml::parse(content);
  } catch (const toml::parse_error& error) {
    throw Error("{}:{}: {}", file.native(), error.source().begin.line, error.description());
  }
}

std::vector<std::string> texts_in(Table list) {
  std::vector<std::string> texts;
  if (!list.is_array()) return texts;
  for (const auto& item : *list.as_array()) {
    if (const auto text = item.value<std::string>()) texts.push_back(*text);
  }
  return texts;
}

/// The files that exist and match, in order. Any part of the path may have wildcards.
std::vector<fs::path> matching(const fs::path& root, const fs::path& pattern) {
  std::vector<fs::path> found{"/"};
  for (const auto& part : pattern.relative_path()) {
    for (const auto& directory : std::exchange(found, {})) {
      std::error_code unknown;
      if (!fs::is_directory(under(root, directory), unknown)) continue;
      for (const auto& name : list_directory(under(root, directory))) {
        if (::fnmatch(part.c_str(), name.c_str(), 0) == 0) found.push_back(directory / name);
      }
    }
  }
  std::erase_if(found, [&](const auto& file) { return !fs::is_regular_file(under(root, file)); });
  return found;
}

void apply_table(CdiSettings& settings, Table table, const fs::path& file) {
  if (const auto enabled = table["enable_cdi"].value_exact<bool>()) {
    settings.enabled = enabled;
    settings.enabled_in = file;
  }
  if (const auto* list = table["cdi_spec_dirs"].as_array()) {
    // Podman extends an earlier file's list if this one contains {append = true}.
    const bool appends = std::ranges::any_of(
        *list, [](const toml::node& item) { return Table(item)["append"].value_or(false); });
    if (!appends || !settings.spec_dirs) settings.spec_dirs.emplace();
    for (auto& directory : texts_in(table["cdi_spec_dirs"]))
      settings.spec_dirs->push_back(directory);
    settings.spec_dirs_in = file;
  }
}

CdiSettings read_layers(const fs::path& root, std::initializer_list<const char*> patterns,
                        std::string_view table_path) {
  CdiSettings settings;
  for (const char* pattern : patterns) {
    for (const auto& file : matching(root, pattern)) {
      const auto table = read_table(root, file);
      apply_table(settings, table.at_path(table_path), file);
    }
  }
  return settings;
}

/// The file and all that it imports, in the order in which containerd applies them.
std::vector<std::pair<fs::path, toml::table>> with_imports(const fs::path& root,
                                                           const fs::path& first) {
  std::vector<std::pair<fs::path, toml::table>> tables;
  std::vector<fs::path> files{first};
  for (std::size_t i = 0; i < files.size() && i < max_imports; ++i) {
    const auto table = read_table(root, files[i]);
    tables.emplace_back(files[i], table);
    for (const auto& entry : texts_in(table["imports"])) {
      const auto path = (files[i].parent_path() / entry).lexically_normal();
      const bool is_pattern = entry.find('*') != std::string::npos;
      for (const auto& file : is_pattern ? matching(root, path) : std::vector{path}) {
        if (std::ranges::count(files, file) == 0) files.push_back(file);
      }
    }
  }
  return tables;
}

}  // namespace

std::string containerd_table(std::int64_t version) {
  return version >= 3   ? "io.containerd.cri.v1.runtime"
         : version == 2 ? "io.containerd.grpc.v1.cri"
                        : "cri";
}

ContainerdSettings containerd_settings(const fs::path& root, const fs::path& file) {
  const auto tables = with_imports(root, file);
  ContainerdSettings settings;
  for (const auto& entry : tables) {
    settings.version =
        std::max(settings.version, entry.second["version"].value_or<std::int64_t>(1));
  }
  for (const auto& [path, table] : tables) {
    const auto plugins = table["plugins"];
    if (const auto own = plugins[containerd_table(std::min<std::int64_t>(settings.version, 2))]) {
      settings.up_to_1_7 = {.enabled_in = path};
      apply_table(settings.up_to_1_7, own, path);
    }
    // containerd 2 migrates the tables of older formats, and newer tables override them.
    for (auto version = std::clamp<std::int64_t>(table["version"].value_or<std::int64_t>(1), 1, 3);
         version <= 3; ++version) {
      apply_table(settings.from_2_0, plugins[containerd_table(version)], path);
    }
    for (const auto& plugin : texts_in(table["disabled_plugins"])) {
      if (plugin == "cri" || plugin == containerd_table(2)) settings.cri_disabled_in = path;
    }
    settings.address = plugins["io.containerd.server.v1.grpc"]["address"].value_or(
        table["grpc"]["address"].value_or(settings.address));
  }
  return settings;
}

std::string configured_endpoint(const fs::path& root, const fs::path& file,
                                const fs::path& drop_ins) {
  auto files = drop_ins.empty() ? std::vector<fs::path>() : matching(root, drop_ins / "*.conf");
  if (!file.empty()) files.insert(files.begin(), file);
  std::string endpoint = default_containerd_socket;
  for (const auto& one : files) {
    const auto settings =
        Yaml::parse(read_required_file(under(root, one), max_runtime_file_size), one);
    const auto named = settings["containerRuntimeEndpoint"].text();
    if (!named.empty()) endpoint = named;
  }
  return endpoint;
}

CdiSettings crio_settings(const fs::path& root) {
  return read_layers(root, {"/etc/crio/crio.conf", "/etc/crio/crio.conf.d/*"}, "crio.runtime");
}

CdiSettings podman_settings(const fs::path& root) {
  return read_layers(root,
                     {"/usr/share/containers/containers.conf", "/etc/containers/containers.conf",
                      "/etc/containers/containers.conf.d/*.conf"},
                     "engine");
}

CdiSettings docker_settings(const fs::path& root, const fs::path& file) {
  CdiSettings settings{.enabled_in = file, .spec_dirs_in = file};
  const auto content = read_file(under(root, file), max_runtime_file_size);
  if (!content || content->find_first_not_of(" \t\r\n") == std::string::npos) return settings;
  const auto json = parse_json(*content, file.native());
  if (const auto& cdi = member(member(json, "features"), "cdi"); cdi.is_boolean()) {
    settings.enabled = cdi.get<bool>();
  }
  if (member(json, "cdi-spec-dirs").is_array())
    settings.spec_dirs = texts_of(json, "cdi-spec-dirs");
  return settings;
}

}  // namespace polydra::core
