#include "tt/settings.hpp"

#include <fmt/core.h>

#include <polydra/common/health.hpp>
#include <polydra/common/text.hpp>
#include <stdexcept>

namespace polydra::tt {
namespace {

ResetPolicy parse_reset(const std::string& text) {
  if (text == "never" || text == "false") return ResetPolicy::never;
  if (text == "always" || text == "true") return ResetPolicy::always;
  if (text == "on-request") return ResetPolicy::on_request;
  throw std::runtime_error(fmt::format(
      "the setting reset is {}; it must be never, on-request or always", common::quote(text)));
}

}  // namespace

void describe_settings(Description out) {
  out.setting({"fabric_address", Type::string, {}, "HOST:PORT of this node's own fabric agent"});
  out.setting({"fabric_controller_address",
               Type::string,
               {},
               "HOST:PORT of the fabric manager's controller, which knows how hosts are linked"});
  out.setting({"reset", Type::string, "never",
               "When a claim's chips are reset before use: never, on-request or always"});
  out.setting({"reset_beside_busy_chips", Type::boolean, "false",
               "Reset a chip even while one that is wired to it is in use"});
  out.setting({"max_celsius",
               Type::integer,
               {},
               "A chip this hot is degraded; unset, its firmware's limit applies"});
  common::HealthTimer::describe(out);
  out.parameter({reset_parameter, Type::boolean, "false",
                 "Reset the chips before use, where the node's reset setting allows it"});
  out.parameter(
      {mesh_descriptor_parameter,
       Type::boolean,
       {},
       "Describe a single chip of a p300 to tt-metal; unset, only if the claim has no other chip"});
}

Settings read_settings(const Host& host) {
  Settings settings{
      .fabric_address = host.setting("fabric_address").value_or(""),
      .fabric_controller_address = host.setting("fabric_controller_address").value_or(""),
      .reset = parse_reset(host.setting("reset").value()),
      .reset_beside_busy_chips = host.bool_setting("reset_beside_busy_chips").value(),
      .max_celsius = host.int_setting("max_celsius")};
  if (settings.max_celsius && *settings.max_celsius <= 0) {
    throw std::runtime_error(fmt::format("the setting max_celsius is {}; it must be more than 0",
                                         *settings.max_celsius));
  }
  return settings;
}

}  // namespace polydra::tt
