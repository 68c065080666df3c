#include "core/backend/protocol.hpp"
#include "core/base/error.hpp"
#include "core/base/json.hpp"
#include "unit/catch.hpp"

namespace polydra::core {
namespace {

ClaimEdits every_edit() {
  const Edits edits{{{"/a", "/b", "rw"}},
                    {{"/c", "/d", "ro", "tmpfs"}},
                    {{"A", std::string("\0\xff", 2)}, {"B", ""}},
                    {{"prestart", "/e", {"x", "y"}, {"C=1"}, 7}},
                    {"D*"}};
  return {{edits, {}}, {{"request", edits}}};
}

TEST_CASE("a payload arrives as it was sent, and a part of one is refused") {
  const auto bytes = encode(every_edit());
  CHECK(decode<ClaimEdits>(bytes) == every_edit());
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    REQUIRE_THROWS_AS(decode<ClaimEdits>(bytes.substr(0, size)), Error);
  }
}

TEST_CASE("a host of another release may know more members, or fewer") {
  std::string bytes;
  Json::to_msgpack({{"holder", "uid"}, {"from_the_future", {1, 2}}}, bytes);
  const auto devices = decode<ClaimDevices>(bytes);
  CHECK(devices.holder == "uid");
  CHECK(devices.mode == Mode::dra);
}

}  // namespace
}  // namespace polydra::core
