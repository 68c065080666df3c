#include "nvidia/hook/cuda_compat.hpp"

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

#include "nvidia/linker/elf.hpp"

namespace polydra::nvidia::hook {
namespace {

using Version = std::array<unsigned, 3>;

std::optional<Version> parse_version(std::string_view text) {
  const auto parts = split(text, ".");
  Version version{};
  if (parts.empty() || parts.size() > version.size()) return std::nullopt;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const auto* end = parts[i].data() + parts[i].size();
    const auto result = std::from_chars(parts[i].data(), end, version[i]);
    if (result.ec != std::errc() || result.ptr != end) return std::nullopt;
  }
  return version;
}

/// A recent libcuda lists the driver branches that it works with, and may then be newer within one
/// branch. An older one says nothing, and is used if it is of a later branch.
bool fits(const Descriptor& libcuda, const Version& version, const Version& driver) {
  const auto note = nlohmann::json::parse(
      read_note(libcuda, ".note.cuda.fwd_compatibility", "NVIDIA Corporation"), nullptr, false);
  if (!note.is_object()) return version[0] > driver[0];
  const auto branches = note.find("driver");
  if (branches == note.end() || version <= driver) return false;
  return std::any_of(branches->begin(), branches->end(), [&](const nlohmann::json& branch) {
    const auto* number = branch.get_ptr<const nlohmann::json::number_unsigned_t*>();
    return number != nullptr && *number == driver[0];
  });
}

bool has_fitting_libcuda(const Image& image, const std::string& directory,
                         const std::vector<Image::Name>& names, std::string_view driver_version) {
  constexpr std::string_view prefix = "libcuda.so.";
  const auto is_libcuda = [&](const Image::Name& name) {
    return name.is_regular_file && name.text.starts_with(prefix) &&
           name.text.find('.', prefix.size()) != std::string::npos;
  };
  if (std::ranges::count_if(names, is_libcuda) != 1) return false;
  const auto& name = std::ranges::find_if(names, is_libcuda)->text;
  const auto version = parse_version(std::string_view(name).substr(prefix.size()));
  const auto driver = parse_version(driver_version);
  const auto file = image.open(directory + name);
  return version && driver && read_soname(file) && fits(file, *version, *driver);
}

}  // namespace

std::vector<Library> cuda_compat_libraries(const Image& image, std::string_view driver_version) {
  const auto directory = std::string(cuda_compat_directory) + "/";
  const auto names = image.list(directory);
  if (names.size() == Image::most_names) throw Skipped(directory + " has too many files");
  if (!has_fitting_libcuda(image, directory, names, driver_version)) return {};
  std::vector<Library> libraries;
  std::vector<Library> by_soname;
  for (const auto& name : names) {
    if (!name.text.starts_with("lib") || name.text.find(".so") == std::string::npos) continue;
    const auto path = directory + name.text;
    const auto soname = read_soname(image.open(path));
    if (!soname) continue;
    libraries.push_back({name.text, path});
    if (!soname->empty()) by_soname.push_back({*soname, path});
  }
  // ldconfig would make a missing link. An entry that names the file itself does as well.
  for (const auto& library : by_soname) {
    if (std::ranges::count(libraries, library.name, &Library::name) == 0)
      libraries.push_back(library);
  }
  return libraries;
}

}  // namespace polydra::nvidia::hook
