#include "common/module.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <polydra/trust.hpp>
#include <stdexcept>

namespace polydra::common {

const void* load_module(const Host& host, const std::string& backend, const std::string& name) {
  static const char anchor = 0;
  Dl_info self{};
  if (::dladdr(&anchor, &self) == 0) throw std::runtime_error(backend + ".so cannot find its file");
  // The backend directory may hold only a link to the backend's real file.
  const auto path =
      std::filesystem::canonical(self.dli_fname).parent_path() / backend / (name + ".so");
  // If the file is refused, repairing it starts a scan, which tries again.
  host.watch_writes(path);
  const auto refusal = [&](std::string_view cause) {
    return std::runtime_error(
        fmt::format("{} {}; install it together with {}.so", path.string(), cause, backend));
  };
  if (!std::filesystem::exists(path)) throw refusal("is missing");
  try {
    require_trusted_file(path);
  } catch (const Untrusted& cause) {
    throw std::runtime_error(fmt::format("{} is refused: {}", path.string(), cause.what()));
  }
  // The handle is never closed, because neither gRPC nor a TLS library can be unloaded safely.
  void* handle = ::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  const auto symbol = fmt::format("polydra_{}_{}", backend, name);
  void* entry = handle != nullptr ? ::dlsym(handle, symbol.c_str()) : nullptr;
  if (entry == nullptr) throw refusal(fmt::format("cannot be loaded ({})", ::dlerror()));
  const void* table = reinterpret_cast<const void* (*)()>(entry)();
  // A table passes C++ types, which are no stable ABI.
  const std::string_view release = *static_cast<const char* const*>(table);
  if (release != POLYDRA_VERSION) throw refusal("is of another release");
  return table;
}

}  // namespace polydra::common
