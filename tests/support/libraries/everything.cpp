// Uses every call and every sink of the C++ wrapper, and echoes what it is given.
#include <polydra/backend.hpp>
#include <stdexcept>

namespace {

class Everything {
 public:
  static void describe(polydra::Description out) {
    out.identity({"all.example.com", "1.2.3", "example.com/all", "example.com/one", true, 250});
    out.setting({"greeting", polydra::Type::string, "hello", "What to say"});
    out.parameter({"turbo", polydra::Type::boolean, "no", "Whether to hurry"});
    out.pci_id(0x1234, 0xabcd);
  }

  explicit Everything(polydra::Host host) : host_(host) {}

  static void enumerate(polydra::DeviceSink out) {
    out.counter("board", "lanes", 16);
    out.device(
        {"id", "name", "model", "0000:01:00.0", "1.0", "2.0", "example.com/half", true, true});
    out.string_attribute("text", "t");
    out.int_attribute("number", -7);
    out.bool_attribute("truth", true);
    out.version_attribute("release", "1.2.3");
    out.capacity("memory", 1024);
    out.consumes("board", "lanes", 8);
    out.group("pair");
    out.all_or_nothing_group("ring");
    out.problem("slot 3 is unreadable");
  }

  static void health(polydra::HealthSink out) {
    out.report("id", polydra::Health::degraded, "warm");
  }

  static void edits(const polydra::Claim& claim, polydra::EditSink out) {
    const auto& device = claim.devices.at(0);
    out.for_device(0);
    out.node({"/dev/" + device.name, "/dev/null", "rw"});
    out.mount({"/data", "/srv/data", "ro,bind"});
    out.hook({"createContainer", "/bin/hook", {"hook", claim.holder}, {"A=b"}, 5});
    out.for_request(device.request);
    out.env("ECHO", device.hardware_id + device.share_id + device.parameters.at("turbo") +
                        device.share.at("memory") + (device.admin ? "admin" : ""));
    out.omit_env("UNWANTED");
  }

  static void prepare(const polydra::Claim& claim) {
    throw std::runtime_error("no " + claim.holder);
  }
  static void unprepare(const polydra::Claim& /*claim*/) { throw Unusual(); }

  static void adopt(polydra::AdoptionSink out) {
    out.holder("old");
    out.device("name", "request", true);
    out.cdi_id("a.b/c=own", "own.yaml");
    out.shared_cdi_id("a.b/c=common", "common.yaml");
  }

  static void telemetry(const std::vector<polydra::Usage>& usages, polydra::ReadingSink out) {
    for (const auto& usage : usages) {
      out.reading({usage.hardware_id, usage.holder, "watts", usage.address, 37.5, true});
    }
  }

  void labels(polydra::LabelSink out) const {
    out.label("greeting", host_.setting("greeting").value_or("unset"));
    out.label("who", host_.backend_name() + " " + host_.driver_name() + " " + host_.node_name());
    out.label("dev", host_.machine_path("/dev"));
    out.label("directories", host_.state_dir().string() + " " + host_.plugin_dir().string());
    out.label("readOnly", host_.read_only() ? "yes" : "no");
    const auto node = host_.node_labels();
    out.label("zone", node ? node->at("zone") : "unknown");
  }

  static std::int64_t affinity(const std::vector<std::string>& ids) {
    return std::stoll(ids.at(0)) - std::stoll(ids.at(1));
  }

 private:
  struct Unusual {};
  polydra::Host host_;
};

}  // namespace

POLYDRA_BACKEND(Everything)
