#include "controller/runtime/context.hpp"

#include "core/kube/events.hpp"

namespace polydra::controller {

void Events::record(const Resource& resource, const Meta& object, Severity severity,
                    const std::string& reason, const std::string& message) {
  const auto name = fmt::format("polydra.{:016x}",
                                core::stable_hash(object.key() + object.uid + reason + message));
  if (is_recent(name)) return;
  const bool warning = severity == Severity::warning;
  log::write(warning ? log::Level::warning : log::Level::info,
             fmt::format("{} {}: {}: {}", resource.kind, object.key(), reason, message),
             {{"kind", std::string(resource.kind)}, {"object", object.key()}, {"reason", reason}});
  try {
    const Json about{{"apiVersion", api_.api_version(resource).value_or("")},
                     {"kind", resource.kind},
                     {"namespace", object.namespace_name},
                     {"name", object.name},
                     {"uid", object.uid}};
    auto event = core::new_event(about, warning, reason, message, wall_time(), field_manager);
    event["metadata"]["name"] = name;
    event["reportingComponent"] = field_manager;
    post(event);
  } catch (const Error& error) {
    log::warn("cannot record the Event {} for {} {}: {}", reason, resource.kind, object.key(),
              error.what());
  }
}

bool Events::is_recent(const std::string& name) {
  const std::lock_guard lock(mutex_);
  std::erase_if(quiet_until_,
                [now = Clock::now()](const auto& entry) { return entry.second <= now; });
  return !quiet_until_.try_emplace(name, after(1min)).second;
}

void Events::post(const Json& event) {
  try {
    api_.create(resources::events, event);
  } catch (const ApiError& error) {
    if (error.status() != 409) throw;
    const auto meta = parse_meta(event);
    const auto count = int_of(api_.find(resources::events, meta).value_or(Json()), "count");
    api_.patch(resources::events, meta,
               {{"count", count.value_or(0) + 1}, {"lastTimestamp", event["lastTimestamp"]}});
  }
}

}  // namespace polydra::controller
