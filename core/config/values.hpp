// Settings and claim parameters: how they are described, and how a given value is converted to its
// type. Each conversion throws at a bad value, naming the key and where the value was given.
#pragma once

#include "core/base/clock.hpp"
#include "core/base/files.hpp"
#include "core/base/log.hpp"
#include "core/base/text.hpp"

namespace polydra::core {

/// In the order of the ABI's DRA_TYPE_* values.
enum class OptionType { string, integer, boolean, list };

struct Option {
  std::string name;
  OptionType type = OptionType::string;
  std::optional<std::string> default_value{};
  std::string help{};
};

/// A value as someone wrote it, in a file, a variable, a flag or a claim.
struct GivenValue {
  enum class Shape { scalar, list, object, other };
  Shape shape = Shape::scalar;
  /// A scalar's text; for `object` and `other`, what it is instead, such as "a table".
  std::string text{};
  std::vector<std::string> items{};
  std::string origin{};
  /// Where the source has types that must match, as a claim's JSON does.
  std::optional<OptionType> strict_type{};
};

/// The value as backends receive it. Throws, saying what `name` must be, if it is of another type.
std::string checked_value(const GivenValue& value, OptionType type, std::string_view name);

/// Null if there is none of that name.
const Option* find_option(const std::vector<Option>& options, std::string_view name);
/// Whether the name is that of an object, of which some option is a member: "a" for "a.b".
bool has_members(const std::vector<Option>& options, const std::string& name);
std::vector<std::string> names_of(const std::vector<Option>& options);
TextMap defaults_of(const std::vector<Option>& options);

struct Endpoint {
  std::string host;
  int port = 0;
};

enum class Authentication { none, kubernetes };

/// How the port of metrics.listen is protected.
struct MetricsSecurity {
  /// PEM files. Both are empty for plain HTTP.
  fs::path tls_certificate{};
  fs::path tls_key{};
  Authentication authentication = Authentication::none;
};

/// Values by key, not yet checked.
using GivenValues = std::map<std::string, GivenValue>;

struct BackendSection {
  std::string origin{};
  GivenValues values{};
};

/// "kubernetes.kubelet_dir" is the flag "kubernetes-kubelet-dir".
std::string flag_for(std::string_view name);
/// "kubernetes.kubelet_dir" is "KUBERNETES_KUBELET_DIR".
std::string variable_for(std::string_view name);

[[noreturn]] void refuse(const GivenValue& value, const std::string& name, std::string_view wanted);

std::string as_text(const GivenValue& value, const std::string& name);
bool as_bool(const GivenValue& value, const std::string& name);
std::int64_t as_int(const GivenValue& value, const std::string& name, std::int64_t least,
                    std::int64_t most);
Duration as_seconds(const GivenValue& value, const std::string& name, std::int64_t least,
                    std::int64_t most);
double as_rate(const GivenValue& value, const std::string& name);
/// The position of the word among the choices, in any letter case.
std::size_t as_choice(const GivenValue& value, const std::string& name,
                      const std::vector<std::string>& choices);

fs::path as_path(const GivenValue& value, const std::string& name);
fs::path as_path_or(const GivenValue& value, const std::string& name, const fs::path& fallback);
/// The paths are separated by colons.
std::vector<fs::path> as_paths(const GivenValue& value, const std::string& name);
/// Returns nothing if the value is empty.
std::optional<Endpoint> as_endpoint(const GivenValue& value, const std::string& name);

}  // namespace polydra::core
