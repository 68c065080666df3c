#include "core/claims/cdi/spec.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "core/base/error.hpp"
#include "core/base/json.hpp"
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
  if (std::ranges::all_of(text, [](unsigned char c) { return c < 0x7f; }))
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

/// Also finds the lowest version of CDI that can express the spec, so that old runtimes accept it.
class Renderer {
 public:
  explicit Renderer(NodeAccess access) : access_(access) {}

  Json spec(const std::string& kind, const std::vector<CdiDevice>& devices) {
    Json spec{{"kind", kind}};
    for (const auto& one : devices) spec["devices"].push_back(device(one));
    spec["cdiVersion"] = fmt::format("0.{}.0", minor_version_);
    return spec;
  }

  Json container_edits(const Edits& given) {
    Json edits;
    for (const auto& [name, value] : given.env) {
      if (name.find('=') != std::string::npos)
        throw Error("{} is not a valid name for a variable", quote(name));
      edits["env"].push_back(checked_variable(name + "=" + value));
    }
    for (const auto& edit : given.nodes) edits["deviceNodes"].push_back(node(edit));
    for (const auto& edit : given.mounts) edits["mounts"].push_back(mount(edit));
    for (const auto& edit : given.hooks) edits["hooks"].push_back(hook(edit));
    if (!given.groups.empty()) {
      edits["additionalGids"] = given.groups;
      needs(7);
    }
    return edits;
  }

 private:
  void needs(int minor_version) { minor_version_ = std::max(minor_version_, minor_version); }

  Json device(const CdiDevice& device) {
    if (is_digit(device.name.at(0))) needs(5);
    auto edits = container_edits(device.edits);
    // Runtimes ignore the whole file if one device has no edit.
    if (edits.empty()) edits["env"].push_back("POLYDRA=1");
    return {{"name", device.name}, {"containerEdits", std::move(edits)}};
  }

  // Without a type and numbers, the runtime reads them from the host when the container starts.
  Json node(const NodeEdit& edit) {
    Json node{{"path", checked_path(edit.path, "device node")}};
    if (!edit.host_path.empty() && edit.host_path != edit.path) {
      node["hostPath"] = checked_path(edit.host_path, "device node");
      needs(5);
    }
    if (edit.permissions.find_first_not_of("rwm") != std::string::npos) {
      throw Error("the permissions {} of {} are not of \"rwm\"", quote(edit.permissions),
                  edit.path);
    }
    if (!edit.permissions.empty()) node["permissions"] = edit.permissions;
    if (edit.type != 0) {
      if ((edit.type != 'c' && edit.type != 'b') || edit.major == 0)
        throw Error("the device node {} needs the type 'c' or 'b', and a major number", edit.path);
      node["type"] = edit.type == 'c' ? "c" : "b";
      node["major"] = edit.major;
      node["minor"] = edit.minor;
    } else if (edit.major != 0 || edit.minor != 0) {
      throw Error("the device node {} has numbers but no type", edit.path);
    }
    if (edit.mode > 0777) throw Error("the mode {:#o} of {} is beyond 0777", edit.mode, edit.path);
    if (edit.mode != 0 || access_ == NodeAccess::any_user)
      node["fileMode"] = edit.mode != 0 ? edit.mode : 0666;
    if (edit.uid != 0) node["uid"] = edit.uid;
    if (edit.gid != 0) node["gid"] = edit.gid;
    return node;
  }

  Json mount(const MountEdit& edit) {
    Json mount{{"containerPath", checked_path(edit.path, "mount point")}};
    auto options =
        edit.options.empty() ? std::vector<std::string>() : split(checked_text(edit.options), ',');
    if (edit.type.empty()) {
      mount["hostPath"] = checked_path(edit.host_path, "mount source");
      const bool binds = std::ranges::any_of(
          options, [](const auto& option) { return option == "bind" || option == "rbind"; });
      if (!binds) options.emplace_back("bind");
    } else {
      mount["hostPath"] = checked_text(edit.host_path.empty() ? edit.type : edit.host_path);
      mount["type"] = checked_text(edit.type);
      needs(4);
    }
    if (!options.empty()) mount["options"] = options;
    return mount;
  }

  static Json hook(const HookEdit& edit) {
    if (std::ranges::count(hook_stages, edit.stage) == 0) {
      throw Error("{} is not an OCI hook's name", quote(edit.stage));
    }
    Json hook{{"hookName", edit.stage}, {"path", checked_path(edit.path, "hook")}};
    for (const auto& argument : edit.args) hook["args"].push_back(checked_text(argument));
    for (const auto& variable : edit.env) hook["env"].push_back(checked_variable(variable));
    if (edit.timeout_seconds > 0) hook["timeout"] = edit.timeout_seconds;
    return hook;
  }

  const NodeAccess access_;
  int minor_version_ = 3;
};

}  // namespace

std::string render_spec(const std::string& kind, const std::vector<CdiDevice>& devices,
                        NodeAccess access) {
  return to_yaml_safe_text(
      Renderer(access).spec(kind, devices).dump(1, ' ', false, Json::error_handler_t::replace));
}

void require_valid(const ClaimEdits& edits) {
  Renderer renderer(NodeAccess::runtimes_choice);
  for (const auto& device : edits.devices) renderer.container_edits(device);
  for (const auto& request : edits.requests) renderer.container_edits(request.second);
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
  earlier.groups.insert(later.groups.begin(), later.groups.end());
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
