// Valid by the ABI, but hard on the agent: edits that need CDI, two resources, and readings and
// labels that no metric or node could have. Telemetry hangs while the file `hang` names exists.
#include <cmath>
#include <polydra/backend.hpp>
#include <thread>

namespace {

class Awkward {
 public:
  static void describe(polydra::Description out) {
    out.identity({.driver_name = "awkward.example.com", .concurrent = true});
    out.setting({"hang", polydra::Type::string, "", "A file that makes telemetry hang"});
  }

  explicit Awkward(polydra::Host host) : hang_(host.setting("hang").value_or("")) {}

  static void enumerate(polydra::DeviceSink out) {
    out.device({.hardware_id = "a", .name = "big", .model = "Big \"one\" (rev. 2)"});
    out.device({.hardware_id = "b",
                .name = "small",
                .model = "Big \"one\" (rev. 2)",
                .resource_name = "example.com/small"});
  }

  static void edits(const polydra::Claim& claim, polydra::EditSink out) {
    out.for_request(claim.devices.at(0).request);
    out.mount({"/scratch", "tmpfs", "rw,size=1m", "tmpfs"});
    out.env("AWKWARD_MODE", std::to_string(static_cast<int>(claim.mode)));
  }

  void telemetry(const std::vector<polydra::Usage>& usages, polydra::ReadingSink out) const {
    while (std::filesystem::exists(hang_))
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    out.reading({"a", "energy", "joules", "", 7, true});
    out.reading({"a", "energy", "joules", "", 8, true});
    out.reading({"a", "Not a name", "", "", 1});
    out.reading({"a", "healthy", "", "", 0});
    out.reading({"a", "voltage", "volts", "", NAN});
    out.reading({"no such device", "power", "watts", "", 1});
    for (const auto& usage : usages)
      out.reading({usage.hardware_id, "users", "", usage.address, 1});
  }

  static void labels(polydra::LabelSink out) {
    out.label("example.com/fine", "a b\nkubernetes.io/hostname=other");
    out.label("node-role.kubernetes.io/control-plane", "true");
    out.label("bare", "true");
  }

 private:
  std::filesystem::path hang_;
};

}  // namespace

POLYDRA_BACKEND(Awkward)
