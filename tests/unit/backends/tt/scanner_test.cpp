#include "tt/scanner.hpp"

#include <cstdlib>

#include "unit/catch.hpp"

namespace polydra::tt {
namespace {

TEST_CASE("tt: a chip that leaves the bus during a scan calls for another scan") {
  std::string root = std::filesystem::temp_directory_path() / "polydra-XXXXXX";
  REQUIRE(::mkdtemp(root.data()) != nullptr);
  const auto build = "PYTHONPATH='" TESTS "' /usr/bin/python3 -B -m harness.tt_host " + root;
  REQUIRE(std::system(build.c_str()) == 0);
  const auto nowhere = root + "/nowhere";
  dra_host host{.flags = DRA_HOST_READ_ONLY,
                .host_root = root.c_str(),
                .state_dir = nowhere.c_str(),
                .plugin_dir = "",
                .watch = [](const dra_host*, const char*, std::uint32_t) {}};
  DeviceScanner scanner{Host(&host), {}};
  REQUIRE(scanner.scan().chips.at(0).health == Health::healthy);
  CHECK_FALSE(scanner.has_changed());

  // The bus keeps the first root and so still lists the chip, while its probe finds it gone.
  host.host_root = nowhere.c_str();
  const auto chip = scanner.scan().chips.at(0);
  CHECK(chip.on_bus);
  CHECK(chip.health == Health::unhealthy);
  CHECK(scanner.has_changed());

  std::filesystem::remove_all(root);
  CHECK_FALSE(scanner.scan().chips.at(0).on_bus);
  CHECK_FALSE(scanner.has_changed());
}

}  // namespace
}  // namespace polydra::tt
