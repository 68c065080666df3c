#include "core/claims/cdi/spec.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "core/base/error.hpp"
#include "core/base/json.hpp"
#include "core/base/json_writer.hpp"
#include "core/base/text.hpp"

namespace polydra::core {
namespace {

constexpr std::array<std::string_view, 6> hook_stages{
    "prestart", "createRuntime", "createContainer", "startContainer", "poststart", "poststop"};

const std::string& checked_text(const std::string& text) {
  if (!is_utf8(text)) throw Error("the edit {} is not UTF-8", quote(text));
  return text;
}

const std::string& checked_path(const std::string& path, std::string_view what) {
  if (!path.starts_with('/') || (path + '/').find("/../") != std::string::npos) {
    throw Error("the {} {} is not an absolute path without \"..\"", what, quote(path));
  }
  return checked_text(path);
}

const std::string& checked_variable(const std::string& assignment) {
  const auto equals = assignment.find('=');
  if (equals == 0 || equals == std::string::npos) {
    throw Error("the variable {} is not NAME=value", quote(assignment));
  }
  return checked_text(assignment);
}

// Runtimes read specs with a YAML parser, which refuses or alters some characters that JSON leaves
// bare, and also refuses the surrogate pairs that escaping everything would give.
std::string to_yaml_safe_text(std::string text) {
  if (std::all_of(text.begin(), text.end(), [](unsigned char c) { return c < 0x7f; }))
    return std::move(text) + '\n';
  std::string safe;
  for (std::string_view rest = text; !rest.empty();) {
    const auto character = first_character(rest);
    const auto code = character.code.value_or(0);
    if (code >= 0x7f && code <= 0xffff) {
      safe += fmt::format("\\u{:04x}", code);
    } else {
      safe += rest.substr(0, character.length);
    }
    rest.remove_prefix(character.length);
  }
  return safe + '\n';
}

class Renderer {
 public:
  explicit Renderer(NodeAccess access) : access_(access) {}

  std::string spec(const std::string& kind, const std::vector<CdiDevice>& devices) {
    out_.open('{').key("kind").text(kind);
    out_.array("devices", devices, [this](const auto& one) { device(one); });
    return out_.key("cdiVersion").text(fmt::format("0.{}.0", minor_version_)).close().take();
  }

 private:
  void needs(int minor_version) { minor_version_ = std::max(minor_version_, minor_version); }

  void device(const CdiDevice& device) {
    if (is_digit(device.name.at(0))) needs(5);
    const auto& edits = device.edits;
    out_.open('{').key("name").text(device.name).key("containerEdits").open('{');
    out_.array("env", edits.env,
               [this](const auto& entry) { variable(entry.first, entry.second); });
    out_.array("deviceNodes", edits.nodes, [this](const auto& edit) { node(edit); });
    out_.array("mounts", edits.mounts, [this](const auto& edit) { mount(edit); });
    out_.array("hooks", edits.hooks, [this](const auto& edit) { hook(edit); });
    // A device without any edit voids the file.
    if (edits.env.empty() && edits.nodes.empty() && edits.mounts.empty() && edits.hooks.empty()) {
      out_.key("env").open('[').text("POLYDRA=1").close();
    }
    out_.close().close();
  }

  void variable(const std::string& name, const std::string& value) {
    if (name.find('=') != std::string::npos) throw Error("{} is no variable's name", quote(name));
    out_.text(checked_variable(name + "=" + value));
  }

  // No type or numbers: the runtime reads them from the node, as it is when the container starts.
  void node(const NodeEdit& edit) {
    out_.open('{').key("path").text(checked_path(edit.path, "device node"));
    if (!edit.host_path.empty() && edit.host_path != edit.path) {
      out_.key("hostPath").text(checked_path(edit.host_path, "device node"));
      needs(5);
    }
    if (edit.permissions.find_first_not_of("rwm") != std::string::npos) {
      throw Error("the permissions {} of {} are not of \"rwm\"", quote(edit.permissions),
                  edit.path);
    }
    if (!edit.permissions.empty()) out_.key("permissions").text(edit.permissions);
    if (access_ == NodeAccess::any_user) out_.key("fileMode").number(0666);
    out_.close();
  }

  void mount(const MountEdit& edit) {
    out_.open('{').key("containerPath").text(checked_path(edit.path, "mount point"));
    auto options =
        edit.options.empty() ? std::vector<std::string>() : split(checked_text(edit.options), ',');
    if (edit.type.empty()) {
      out_.key("hostPath").text(checked_path(edit.host_path, "mount source"));
      const bool binds = std::any_of(options.begin(), options.end(), [](const auto& option) {
        return option == "bind" || option == "rbind";
      });
      if (!binds) options.emplace_back("bind");
    } else {
      out_.key("hostPath").text(checked_text(edit.host_path.empty() ? edit.type : edit.host_path));
      out_.key("type").text(checked_text(edit.type));
      needs(4);
    }
    out_.array("options", options, [this](const auto& option) { out_.text(option); });
    out_.close();
  }

  void hook(const HookEdit& edit) {
    if (std::count(hook_stages.begin(), hook_stages.end(), edit.stage) == 0) {
      throw Error("{} is not an OCI hook's name", quote(edit.stage));
    }
    out_.open('{').key("hookName").text(edit.stage);
    out_.key("path").text(checked_path(edit.path, "hook"));
    out_.array("args", edit.args, [this](const auto& one) { out_.text(checked_text(one)); });
    out_.array("env", edit.env, [this](const auto& one) { out_.text(checked_variable(one)); });
    if (edit.timeout_seconds > 0) out_.key("timeout").number(edit.timeout_seconds);
    out_.close();
  }

  const NodeAccess access_;
  JsonWriter out_{JsonWriter::Layout::indented};
  int minor_version_ = 3;
};

}  // namespace

std::string render_spec(const std::string& kind, const std::vector<CdiDevice>& devices,
                        NodeAccess access) {
  return to_yaml_safe_text(Renderer(access).spec(kind, devices));
}

std::vector<std::string> device_names_in(std::string_view spec) {
  const auto json = parse_json(spec, "the spec");
  std::vector<std::string> names;
  for (const auto& device : items_of(json, "devices")) names.push_back(text_of(device, "name"));
  return names;
}

Edits combined(Edits earlier, const Edits& later) {
  earlier.nodes.insert(earlier.nodes.end(), later.nodes.begin(), later.nodes.end());
  earlier.mounts.insert(earlier.mounts.end(), later.mounts.begin(), later.mounts.end());
  earlier.hooks.insert(earlier.hooks.end(), later.hooks.begin(), later.hooks.end());
  for (const auto& [name, value] : later.env) earlier.env[name] = value;
  return earlier;
}

Edits flattened(const ClaimEdits& edits) {
  Edits all;
  for (const auto& device : edits.devices) all = combined(std::move(all), device);
  for (const auto& request : edits.requests) all = combined(std::move(all), request.second);
  const auto drop_repeats = [](auto& items) {
    std::set<std::string> seen;
    std::erase_if(items, [&](const auto& item) { return !seen.insert(item.path).second; });
  };
  drop_repeats(all.nodes);
  drop_repeats(all.mounts);
  return all;
}

}  // namespace polydra::core
