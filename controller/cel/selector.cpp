#include "controller/cel/selector.hpp"

#include "controller/cel/evaluation.hpp"

namespace polydra::controller::cel {
namespace {

Value value_from(const DeviceAttribute& attribute) {
  using Type = DeviceAttribute::Type;
  if (attribute.type == Type::string) return {attribute.text};
  if (attribute.type == Type::boolean) return {attribute.text == "true"};
  if (attribute.type == Type::version) return {Semver::parse(attribute.text)};
  if (const auto number = core::parse_int(attribute.text)) return {*number};
  throw Error("{} is not an int", quote(attribute.text));
}

Value value_from(const std::string& capacity) { return {Quantity::parse(capacity)}; }

/// A name without a domain is in the driver's.
template <class Published>
Value by_domain(const std::string& driver, const std::map<std::string, Published>& published) {
  std::map<std::string, std::map<std::string, Value>> grouped;
  for (const auto& [name, value] : published) {
    const auto slash = name.find('/');
    const bool bare = slash == std::string::npos;
    grouped[bare ? driver : name.substr(0, slash)][name.substr(bare ? 0 : slash + 1)] =
        value_from(value);
  }
  std::map<std::string, Value> domains;
  for (auto& [domain, entries] : grouped) domains[domain] = map_of(std::move(entries));
  return map_of(std::move(domains), true);
}

}  // namespace

Selector::Selector(std::string text) : text_(std::move(text)) {
  try {
    expression_ = std::make_shared<const Expression>(parse_expression(text_));
  } catch (const Error& error) {
    problem_ = described(error);
  }
}

bool Selector::matches(const std::string& driver, const PublishedDevice& device) const {
  if (!expression_) throw Error("{}", problem_);
  try {
    auto variable = map_of({{"driver", {driver}},
                            {"allowMultipleAllocations", {device.shareable}},
                            {"attributes", by_domain(driver, device.attributes)},
                            {"capacity", by_domain(driver, device.capacities)}});
    return evaluate(*expression_, std::move(variable)).as<bool>();
  } catch (const Error& error) {
    throw Error("{}", described(error));
  }
}

std::string Selector::described(const Error& error) const {
  return fmt::format("cannot evaluate {}: {}", quote(text_), error.what());
}

}  // namespace polydra::controller::cel
