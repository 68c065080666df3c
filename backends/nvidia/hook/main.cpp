// The createContainer hook. The runtime runs it in the container's namespaces, after the mounts and
// before the pivot, with all of its own privileges.
#include <sys/stat.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "nvidia/hook/cuda_compat.hpp"
#include "nvidia/hook/params.hpp"

namespace polydra::nvidia::hook {
namespace {

void say(const std::string& message) {
  write_whole(Descriptor(::dup(STDERR_FILENO)), "polydra-cdi-hook: " + message + "\n");
}

/// Ends with a reason before the runtime's timeout of 30 s, which gives none.
void limit_time() {
  std::signal(SIGALRM, [](int) {
    constexpr std::string_view message =
        "polydra-cdi-hook: not finished after 20 s; check the disk that holds the container\n";
    [[maybe_unused]] const auto written = ::write(STDERR_FILENO, message.data(), message.size());
    ::_exit(1);
  });
  ::alarm(20);
}

const nlohmann::json& member(const nlohmann::json& object, const char* key) {
  static const nlohmann::json none;
  const auto found = object.find(key);
  return found == object.end() ? none : *found;
}

std::string text_of(const nlohmann::json& value, const std::string& complaint) {
  const auto* text = value.get_ptr<const std::string*>();
  if (text == nullptr || text->empty()) throw std::runtime_error(complaint);
  return *text;
}

struct Root {
  Descriptor directory;
  bool is_read_only;
};

Root open_root() {
  const auto parse = [](const std::string& text) {
    return nlohmann::json::parse(text, nullptr, false);
  };
  const auto state =
      parse(read_start(Descriptor(::dup(STDIN_FILENO)), std::size_t{16} << 20, "standard input"));
  const auto bundle =
      text_of(member(state, "bundle"), "standard input is not an OCI state with a bundle");
  const auto config = parse(read_trusted(bundle + "/config.json"));
  const auto& root = member(config, "root");
  auto path = text_of(member(root, "path"), bundle + "/config.json is not JSON with a root.path");
  if (!path.starts_with('/')) path = bundle + "/" + path;
  Descriptor directory(::open(path.c_str(), O_PATH | O_DIRECTORY));
  struct stat its {};
  struct stat own {};
  if (!directory || ::fstat(directory.get(), &its) != 0 || ::stat("/", &own) != 0)
    throw std::runtime_error(errno_message("open the container's root", path));
  if (its.st_dev == own.st_dev && its.st_ino == own.st_ino)
    throw std::runtime_error("the container's root " + path + " is the machine's own");
  const auto* read_only = member(root, "readonly").get_ptr<const bool*>();
  return {std::move(directory), read_only != nullptr && *read_only};
}

template <class Step>
void attempt(const char* name, const Step& step) try {
  step();
} catch (const Skipped& reason) {
  say(std::string("skipped ") + name + ": " + reason.what());
}

void add_libraries(const Image& image, const std::string& driver_version,
                   const std::vector<Library>& of_driver) {
  std::vector<Library> libraries;
  attempt("CUDA forward compatibility",
          [&] { libraries = cuda_compat_libraries(image, driver_version); });
  libraries.insert(libraries.end(), of_driver.begin(), of_driver.end());
  const auto path = search_path_for(image, libraries);
  attempt("the loader's cache", [&] { write_cache(image, libraries); });
  attempt("ldconfig's configuration", [&] { write_ldconfig_files(image, path); });
  attempt("musl's search path", [&] { write_musl_path(image, path); });
}

void run(const std::vector<std::string>& arguments) {
  if (arguments.size() < 3 || arguments[1] != "--driver-version")
    throw std::runtime_error("usage: polydra-cdi-hook --driver-version VERSION LIBRARY... <STATE");
  std::vector<Library> libraries;
  for (std::size_t i = 3; i < arguments.size(); ++i) {
    const auto& path = arguments[i];
    if (!path.starts_with('/') || path.ends_with('/') || path.find('\n') != std::string::npos)
      throw std::runtime_error(path + " is not the absolute path of a library");
    libraries.push_back({path.substr(path.rfind('/') + 1), path});
  }
  limit_time();
  ::umask(022);
  const auto root = open_root();
  const MountTable mounts;
  // This comes first, because `Image` may leave the container's mount namespace.
  attempt("the driver's parameters", [&] { cover_params(root.directory, mounts); });
  attempt("the libraries", [&] {
    add_libraries(Image(root.directory, root.is_read_only, mounts), arguments[2], libraries);
  });
}

}  // namespace
}  // namespace polydra::nvidia::hook

int main(int count, char** arguments) try {
  polydra::nvidia::hook::run({arguments, arguments + count});
  return 0;
} catch (const std::exception& error) {
  polydra::nvidia::hook::say(error.what());
  return 1;
}
