#include "controller/kubectl/why/facts.hpp"

namespace polydra::controller::kubectl::why {

Event Event::parse(const Json& object) {
  const auto& about = member(object, "involvedObject");
  const auto time = std::max({time_of(object, "lastTimestamp"), time_of(object, "eventTime"),
                              time_of(member(object, "series"), "lastObservedTime")});
  return {text_of(about, "kind"), text_of(about, "name"), text_of(object, "reason"),
          text_of(object, "message"), time.value_or(0)};
}

void append(Findings& findings, Findings more) {
  std::ranges::move(more, std::back_inserter(findings));
}

const Event* latest(const std::vector<Event>& events, std::string_view reason) {
  const Event* found = nullptr;
  for (const auto& event : events) {
    if (event.reason == reason && (found == nullptr || found->time <= event.time)) found = &event;
  }
  return found;
}

std::string citation(const std::string& message) {
  return '"' + core::printable(message, 1500) + '"';
}

}  // namespace polydra::controller::kubectl::why
