#include "controller/configs/catalog.hpp"

#include "core/base/formats/yaml.hpp"

namespace polydra::controller {
namespace {

constexpr const char* classes_yaml =
#include "device-classes.inc"
    ;

std::string with_each_replaced(std::string text, const std::string& from, const std::string& to) {
  for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
  return text;
}

/// False for the class of a size of partition that the backend's settings leave out.
bool is_offered(const ClassSpec& one, const Json& settings) {
  const auto& partitions = member(settings, "partitions");
  if (partitions.is_null() || one.name.find("core.") != 1) return true;
  // It may be a number, a list or text with commas, and each size is one digit.
  return to_text(partitions).find(one.name[0]) != std::string::npos;
}

bool is_gpu_backend(const std::string& backend) {
  return std::ranges::count(gpu_backends, backend) > 0;
}

// Under another driver name, mig.nvidia.com is left to the vendor's driver too.
std::string name_under(const ClassSpec& one, const std::string& driver) {
  if (one.name.ends_with(one.driver)) return with_each_replaced(one.name, one.driver, driver);
  return one.name.substr(0, one.name.find('.') + 1) + driver;
}

const ClassSpec* find_built_in(std::string ClassSpec::*field, const std::string& value) {
  for (const auto& [backend, classes] : built_in_classes()) {
    const auto found = std::ranges::find(classes, value, field);
    if (found != classes.end()) return &*found;
  }
  return nullptr;
}

}  // namespace

const std::map<std::string, std::vector<ClassSpec>>& built_in_classes() {
  static const auto classes = [] {
    std::map<std::string, std::vector<ClassSpec>> parsed;
    const auto file = core::Yaml::parse(classes_yaml, "device-classes.yaml").to_json();
    for (const auto& [backend, list] : file.get_ref<const Json::object_t&>()) {
      for (const auto& fields : list) {
        auto& one = parsed[backend].emplace_back(parse_class(fields));
        one.driver = text_of(list.front(), "name");
      }
    }
    return parsed;
  }();
  return classes;
}

const ClassSpec* built_in_class(const std::string& name) {
  return find_built_in(&ClassSpec::name, name);
}

const ClassSpec* built_in_class_for(const std::string& resource) {
  return find_built_in(&ClassSpec::extended_resource, resource);
}

std::string built_in_driver_of(const std::string& resource) {
  // These vendors have resources for NICs too, so a name's domain does not tell.
  if (resource.starts_with("nvidia.com/mig-") || resource == "nvidia.com/gpu.shared")
    return built_in_classes().at("nvidia").front().driver;
  if (resource.starts_with("amd.com/") && resource.find("px_nps") != std::string::npos)
    return built_in_classes().at("amd").front().driver;
  // Other partitions have names such as furiosa.ai/rngd-2core.12gb.
  const auto* whole =
      built_in_class_for(resource.substr(0, resource.find('-', resource.find('/'))));
  return whole != nullptr ? whole->driver : "";
}

bool brings_own_backend(const Json& spec, const std::string& backend) {
  const auto& images = items_of(spec, "backendImages");
  if (images.empty() || !is_gpu_backend(backend)) return false;
  const auto& settings = member(member(spec, "backends"), backend);
  const auto has_its_name = [&](const Json& image) { return text_of(image, "name") == backend; };
  return std::ranges::any_of(images, has_its_name) ||
         (!settings.empty() && !settings.contains("enabled"));
}

std::vector<ClassSpec> classes_of_backend(const Json& spec, const std::string& backend) {
  const auto found = built_in_classes().find(backend);
  if (found == built_in_classes().end() || brings_own_backend(spec, backend)) return {};
  const auto& settings = member(member(spec, "backends"), backend);
  auto classes = found->second;
  std::erase_if(classes, [&](const ClassSpec& one) { return !is_offered(one, settings); });
  const auto driver = core::lower_case(text_of(settings, "driver_name"));
  if (driver.empty() || driver == found->second.front().driver) return classes;
  for (auto& one : classes) {
    one = {name_under(one, driver), driver, with_each_replaced(one.selector, one.driver, driver),
           one.extended_resource};
  }
  return classes;
}

ClassSpec parse_class(const Json& json) {
  return {text_of(json, "name"), text_of(json, "driver"), text_of(json, "selector"),
          text_of(json, "extendedResourceName")};
}

Json complete_backends(const Json& spec) {
  Json backends = members_of(spec, "backends");
  for (const auto& known : built_in_classes()) {
    if (brings_own_backend(spec, known.first)) continue;
    auto& settings = backends[known.first];
    const bool has_chips = known.first != "fake" || int_of(settings, "chips").value_or(0) > 0;
    settings["enabled"] = bool_of(settings, "enabled", !is_gpu_backend(known.first)) && has_chips;
  }
  return backends;
}

}  // namespace polydra::controller
