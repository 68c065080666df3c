#include "core/cli/bundle/sources.hpp"

#include <algorithm>
#include <array>

#include "core/base/bundle/bundle.hpp"
#include "core/base/capture.hpp"
#include "core/model/settings/backend_settings.hpp"

namespace polydra::core {
namespace {

// The kernel answers these from its own memory. Reading a file such as config, resource0, rom or
// vpd reaches the device, which can hang a machine whose device has failed.
constexpr std::array remembered_attributes{"vendor",
                                           "device",
                                           "subsystem_vendor",
                                           "subsystem_device",
                                           "class",
                                           "revision",
                                           "numa_node",
                                           "local_cpulist",
                                           "irq",
                                           "enable",
                                           "power_state",
                                           "power/runtime_status",
                                           "driver/module/version",
                                           "aer_dev_correctable",
                                           "aer_dev_nonfatal",
                                           "aer_dev_fatal"};

// The kernel reads these from the link's status registers, and may wake a suspended device for
// that.
constexpr std::array link_attributes{"current_link_speed", "current_link_width", "max_link_speed",
                                     "max_link_width"};

void add_attribute(Json& attributes, const fs::path& directory, const char* name) {
  try {
    const auto content = read_file(directory / name, 16 * kib);
    if (!content) return;
    const auto lines = split(trimmed(*content), '\n');
    attributes[name] = lines.size() == 1 ? Json(lines[0]) : Json(lines);
  } catch (const Error& error) {
    attributes[name] = error.what();
  }
}

void add_strings(std::string& strings, const fs::path& library) {
  constexpr std::size_t shortest = 4;
  const auto bytes = read_file(library, 256 * mib).value_or("");
  std::size_t start = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    if ((bytes[i] >= ' ' && bytes[i] <= '~') || bytes[i] == '\n') continue;
    const auto text = std::string_view(bytes).substr(start, i - start);
    const bool is_symbol = text.starts_with("_Z");
    if (bytes[i] == '\0' && text.size() >= shortest && !is_symbol) strings.append(text) += '\n';
    start = i + 1;
  }
}

}  // namespace

Json pci_attributes(const fs::path& host_root, const std::string& address) {
  const auto directory = host_root / "sys/bus/pci/devices" / address;
  if (address.find_first_not_of("0123456789abcdef:.") != std::string::npos ||
      address.find(':') == std::string::npos || !stamp_of(directory)) {
    return {};
  }
  auto attributes = Json::object();
  for (const char* name : remembered_attributes) add_attribute(attributes, directory, name);
  if (text_of(attributes, "power/runtime_status") != "suspended") {
    for (const char* name : link_attributes) add_attribute(attributes, directory, name);
  }
  for (const char* name : {"driver", "iommu_group"}) {
    std::error_code absent;
    attributes[name] = fs::read_symlink(directory / name, absent).filename().native();
  }
  return attributes;
}

std::string backend_messages(const Config& config) {
  std::string strings;
  for (const auto& name : installed_backends(config.backend_dir)) {
    if (!is_enabled(config, name)) continue;
    const auto library = backend_file(config.backend_dir, name);
    add_strings(strings, library);
    const auto modules = library.parent_path() / name;
    for (const auto& module : list_directory(modules)) {
      if (module.ends_with(".so")) add_strings(strings, modules / module);
    }
  }
  return strings;
}

std::string journal_lines(const fs::path& host_root) {
  Command command{{"journalctl", "--unit=polydra.service",
                   fmt::format("--lines={}", bundle_log_lines), "--output=short-iso-precise",
                   "--no-hostname", "--no-pager", "--quiet"}};
  if (host_root != "/") command.arguments.push_back("--root=" + host_root.native());
  auto result = capture(command, after(30s));
  if (result.status != 0) throw Error("journalctl failed: {}", complaint_of(result));
  if (result.output.empty())
    throw Error("it has no lines of polydra.service that this user may read");
  return std::move(result.output);
}

}  // namespace polydra::core
