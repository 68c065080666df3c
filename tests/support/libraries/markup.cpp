// A backend whose every text is HTML, to see that it stays text.
#include <polydra/backend.hpp>
#include <stdexcept>

namespace {

std::string hostile(const std::string& field) { return "\"'><img src=x>&amp;<!--" + field; }

struct Markup {
  static void describe(polydra::Description out) {
    out.identity({.driver_name = "markup.example.com", .version = hostile("version")});
  }
  explicit Markup(polydra::Host /*host*/) {}

  static void enumerate(polydra::DeviceSink out) {
    out.device({.hardware_id = hostile("id"),
                .name = "chip-0",
                .model = hostile("model"),
                .driver_version = hostile("driver"),
                .firmware_version = hostile("firmware")});
    out.group(hostile("group"));
    out.device({.hardware_id = "second", .name = "chip-1"});
    out.group(hostile("group"));
  }
  static void health(polydra::HealthSink out) {
    out.report(hostile("id"), polydra::Health::degraded, hostile("reason") + "\n\xff");
  }
  static void edits(const polydra::Claim& /*claim*/, polydra::EditSink /*out*/) {
    throw std::runtime_error(hostile("refusal"));
  }
  static void telemetry(const std::vector<polydra::Usage>& /*usages*/, polydra::ReadingSink out) {
    out.reading({hostile("id"), "temperature", "celsius", hostile("part"), 1e300});
  }
};

}  // namespace

POLYDRA_BACKEND(Markup)
