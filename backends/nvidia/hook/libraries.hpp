// Tells the container's dynamic loaders where libraries are.
#pragma once

#include "nvidia/hook/image.hpp"

namespace polydra::nvidia::hook {

struct Library {
  std::string name;
  std::string path;
};

/// Directories to search before and after the image's own.
struct SearchPath {
  std::vector<std::string> first;
  std::vector<std::string> last;
};

/// A directory that also has libraries of the image, such as /usr/lib64, goes last. Moving it up
/// would change which of its own libraries the image gets.
SearchPath search_path_for(const Image& image, const std::vector<Library>& libraries);

/// Puts the libraries in /etc/ld.so.cache, before the image's own of the same names.
void write_cache(const Image& image, const std::vector<Library>& libraries);

/// Makes a later ldconfig in the container find them too.
void write_ldconfig_files(const Image& image, const SearchPath& path);

/// Does nothing unless the image has musl.
void write_musl_path(const Image& image, const SearchPath& path);

}  // namespace polydra::nvidia::hook
