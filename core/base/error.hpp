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

/// The command line cannot be parsed.
class UsageError : public Error {
 public:
  using Error::Error;
};

/// Where a value was given, such as "config.toml:3" or "the flag --mode".
struct GivenAt {
  std::string_view origin;
};

/// An error that may begin with where the wrong value was given, and can be read without that.
class SourcedError : public Error {
 public:
  using Error::Error;

  template <class... Args>
  SourcedError(GivenAt at, fmt::format_string<Args...> cause, Args&&... args)
      : Error("{}{}{}", at.origin, separator, fmt::format(cause, std::forward<Args>(args)...)),
        cause_starts_(at.origin.size() + separator.size()) {}

  [[nodiscard]] std::string_view origin() const {
    return {what(), cause_starts_ == 0 ? 0 : cause_starts_ - separator.size()};
  }
  [[nodiscard]] std::string_view cause() const { return what() + cause_starts_; }

 private:
  static constexpr std::string_view separator = ": ";
  std::size_t cause_starts_ = 0;
};

}  // namespace polydra::core
