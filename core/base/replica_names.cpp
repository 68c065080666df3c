#include "core/base/replica_names.hpp"

#include "core/base/names.hpp"
#include "core/base/text.hpp"

namespace polydra::core {

std::string replica_name(const std::string& device, std::int64_t number) {
  // The rest is for "-replica-" and three digits.
  constexpr std::size_t longest_stem = max_label_length - 12;
  const auto stem = device.size() <= longest_stem
                        ? device
                        : with_digest(device.substr(0, longest_stem - 11), device);
  return stem + "-replica-" + std::to_string(number);
}

std::optional<std::int64_t> replica_number(const std::string& name, const std::string& device) {
  const auto number = parse_int(std::string_view(name).substr(name.rfind('-') + 1));
  return number && name == replica_name(device, *number) ? number : std::nullopt;
}

}  // namespace polydra::core
