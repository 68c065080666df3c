#include "controller/maintenance/requests.hpp"

#include <random>

namespace polydra::controller::maintenance {

std::string new_request_id() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

std::optional<MaintenanceAnswer> find_answer(Api& api, const std::string& request_id) {
  const auto event = api.find(resources::events.with("metadata{annotations}", Resource::no_limit),
                              {"default", core::answer_event_name(request_id)});
  if (!event) return std::nullopt;
  return core::parse_maintenance_answer(parse_meta(*event).annotation(core::answer_annotation));
}

}  // namespace polydra::controller::maintenance
