#include "nvidia/hook/libraries.hpp"

#include <algorithm>
#include <set>

#include "nvidia/hook/cuda_compat.hpp"
#include "nvidia/linker/ld_cache.hpp"

namespace polydra::nvidia::hook {
namespace {

#if defined(__aarch64__)
constexpr const char* musl_name = "ld-musl-aarch64";
#else
constexpr const char* musl_name = "ld-musl-x86_64";
#endif

bool has_only(const Image& image, const std::string& directory,
              const std::vector<Library>& libraries) try {
  const auto names = image.list(directory);
  const auto is_another = [&](const Image::Name& name) {
    return name.text.find(".so") != std::string::npos &&
           std::ranges::count(libraries, directory + "/" + name.text, &Library::path) == 0;
  };
  return names.size() < Image::most_names && std::ranges::none_of(names, is_another);
} catch (const Skipped&) {
  return false;
}

std::optional<std::string> read_config(const Image& image, const std::string& path) {
  constexpr std::size_t most = std::size_t{64} << 10;
  auto text = image.read(path, most + 1);
  if (text && text->size() > most) throw Skipped(path + " is larger than 64 KiB");
  return text;
}

/// Adds to a file that lists directories, or to `usual` if there is no such file.
void extend_list(const Image& image, const std::string& file, const SearchPath& path,
                 const char* usual = "") {
  const auto old = read_config(image, file).value_or(usual);
  std::set<std::string_view> seen;
  std::string text;
  const auto add = [&](std::string_view directory) {
    if (seen.insert(directory).second) text.append(directory).push_back('\n');
  };
  for (const auto& directory : path.first) add(directory);
  // The root filesystem may have been used before, with a driver that these libraries did fit.
  seen.insert(cuda_compat_directory);
  for (const auto directory : split(old, ":\n")) add(directory);
  for (const auto& directory : path.last) add(directory);
  if (text != old) image.replace(file, text);
}

}  // namespace

SearchPath search_path_for(const Image& image, const std::vector<Library>& libraries) {
  SearchPath path;
  std::set<std::string> seen;
  for (const auto& library : libraries) {
    const auto directory =
        library.path.substr(0, std::max<std::size_t>(library.path.rfind('/'), 1));
    if (!seen.insert(directory).second) continue;
    const bool is_first =
        directory == cuda_compat_directory || has_only(image, directory, libraries);
    (is_first ? path.first : path.last).push_back(directory);
  }
  return path;
}

void write_cache(const Image& image, const std::vector<Library>& libraries) {
  const std::string path = "/etc/ld.so.cache";
  // This is room for about 40,000 libraries.
  const auto old = image.read(path, std::size_t{4} << 20).value_or("");
  auto cache = parse_cache(old);
  std::vector<CacheEntry> entries;
  entries.reserve(libraries.size());
  for (const auto& library : libraries) entries.push_back({library.name, library.path});
  prepend_entries(cache, std::move(entries));
  image.replace(path, serialize_cache(cache));
}

void write_ldconfig_files(const Image& image, const SearchPath& path) {
  const std::string first = "/etc/ld.so.conf.d/00-polydra-nvidia.conf";
  const std::string last = "/etc/ld.so.conf.d/zz-polydra-nvidia.conf";
  extend_list(image, first, {.first = path.first});
  extend_list(image, last, {.last = path.last});
  const std::string top = "/etc/ld.so.conf";
  const auto text = read_config(image, top);
  if (!text) return image.replace(top, "include /etc/ld.so.conf.d/*.conf\n");
  for (const auto line : split(*text, "\n")) {
    if (line.starts_with("include") &&
        (line.ends_with("ld.so.conf.d/*.conf") || line.ends_with(first)))
      return;
  }
  image.replace(top, "include " + first + "\n" + *text + "\ninclude " + last + "\n");
}

void write_musl_path(const Image& image, const SearchPath& path) {
  if (!image.open(std::string("/lib/") + musl_name + ".so.1")) return;
  // The file replaces musl's default directories, and does not add to them.
  extend_list(image, std::string("/etc/") + musl_name + ".path", path,
              "/lib:/usr/local/lib:/usr/lib");
}

}  // namespace polydra::nvidia::hook
