#include <fstream>
#include <polydra/common/hwmon.hpp>
#include <polydra/common/pci.hpp>

#include "unit/catch.hpp"

namespace polydra::common {
namespace {

/// A machine whose /sys/bus/pci/devices has the given files.
class PciTree {
 public:
  explicit PciTree(const std::map<std::string, std::string>& files) {
    REQUIRE(::mkdtemp(root_.data()) != nullptr);
    for (const auto& [name, text] : files) {
      std::filesystem::create_directories(pci_dir(host(), name).parent_path());
      std::ofstream(pci_dir(host(), name)) << text << '\n';
    }
  }
  ~PciTree() {
    std::error_code ignored;
    std::filesystem::remove_all(root_, ignored);
  }

  [[nodiscard]] Host host() const { return Host(&host_); }

 private:
  std::string root_ = std::filesystem::temp_directory_path() / "polydra-XXXXXX";
  dra_host host_{.struct_size = sizeof(dra_host), .host_root = root_.c_str()};
};

TEST_CASE("one vendor's PCI functions are found without libpci") {
  const PciTree tree({{"0000:c1:00.0/vendor", "0xfeed"},
                      {"0000:c1:00.0/device", "0x0002"},
                      {"0000:c1:00.0/numa_node", "1"},
                      {"0000:04:00.0/vendor", "0xfeed"},
                      {"0000:04:00.0/device", "0x0001"},
                      {"0000:04:00.0/numa_node", "-1"},
                      {"0000:05:00.0/vendor", "0x8086"},
                      {"0000:05:00.0/device", "0x0001"},
                      {"0000:06:00.0/vendor", "0xfeed"}});
  const auto found = find_pci_functions(tree.host(), 0xfeed);
  REQUIRE(found.size() == 2);
  CHECK(found[0].address == "0000:04:00.0");
  CHECK(found[0].numa_node == std::nullopt);
  CHECK(found[1].device == 2);
  CHECK(found[1].numa_node == 1);
  CHECK(find_pci_functions(PciTree({}).host(), 0xfeed).empty());
}

TEST_CASE("any item of a hwmon channel is read in the sensor's unit") {
  const PciTree tree({{"0000:04:00.0/hwmon/hwmon3/power1_average", "62000000"},
                      {"0000:04:00.0/hwmon/hwmon3/power1_cap", "750000000"},
                      {"0000:04:00.0/hwmon/hwmon3/temp2_input", "41500"},
                      {"0000:04:00.0/hwmon/hwmon3/temp2_label", "Junction"},
                      {"0000:04:00.0/hwmon/hwmon3/temp2_crit", "100000"}});
  const auto sensors = read_sensors(pci_dir(tree.host(), "0000:04:00.0"));
  REQUIRE(sensors.size() == 2);
  CHECK(sensors[0].value == 62);
  CHECK(sensors[0].read("cap") == 750);
  CHECK(sensors[1].label == "junction");
  CHECK(sensors[1].read("crit") == 100);
  CHECK(sensors[1].read("emergency") == std::nullopt);
}

TEST_CASE("an id may use all 64 bits") {
  CHECK(parse_unsigned("18446744073709551615") == UINT64_MAX);
  CHECK(parse_integer("18446744073709551615") == std::nullopt);
  for (const char* text : {"18446744073709551616", "-1", "", "1 "})
    CHECK(parse_unsigned(text) == std::nullopt);
}

}  // namespace
}  // namespace polydra::common
