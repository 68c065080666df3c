#include "common/pci_bus.hpp"

#include <fstream>

#include "unit/catch.hpp"

namespace polydra::common {

TEST_CASE("another vendor's PCI function is read once, and again only if it is replaced") {
  namespace fs = std::filesystem;
  std::string pattern = fs::temp_directory_path() / "polydra-XXXXXX";
  const fs::path root = ::mkdtemp(pattern.data());
  const auto entry = root / "sys/bus/pci/devices/0000:01:00.0";
  const auto write_ids = [&](const char* vendor) {
    fs::create_directories(entry);
    std::ofstream(entry / "vendor") << vendor << '\n';
    std::ofstream(entry / "device") << "0x0001\n";
  };
  PciBus bus(root, 0x1ed2);
  write_ids("0x8086");
  CHECK(bus.scan().functions.empty());

  // The kernel never changes a vendor in place, so only a scan that reads it again sees this.
  write_ids("0x1ed2");
  CHECK(bus.scan().functions.empty());

  fs::rename(entry, root / "unplugged");
  write_ids("0x1ed2");
  CHECK(bus.scan().functions.size() == 1);

  // A function that fails to give its vendor is not taken for another vendor's.
  for (const char* unanswered : {"", "0xffff"}) {
    write_ids(unanswered);
    CHECK(bus.scan().functions.empty());
    write_ids("0x1ed2");
    CHECK(bus.scan().functions.size() == 1);
  }
  fs::remove_all(root);
}

}  // namespace polydra::common
