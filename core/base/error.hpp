#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <stdexcept>
#include <system_error>

namespace polydra::core {

/// A failure whose message is ready to show: it names the thing, the cause and any known fix.
class Error : public std::runtime_error {
 public:
  template <class... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

/// "cannot <action> <thing>: <what errno says>"
class SystemError : public Error {
 public:
  SystemError(std::string_view action, std::string_view thing, int code = errno)
      : Error("cannot {} {}: {}", action, thing, std::generic_category().message(code)),
        code_(code) {}

  [[nodiscard]] int code() const { return code_; }

 private:
  int code_;
};

}  // namespace polydra::core
