#include <rapidcheck.h>

#include "core/backend/protocol/payloads.hpp"
#include "core/base/error.hpp"
#include "core/base/json.hpp"
#include "core/base/json_writer.hpp"
#include "unit/catch.hpp"

namespace polydra::core {
namespace {

TEST_CASE("the JSON writer gives what the library gives, for any bytes") {
  CHECK(rc::check([](const std::vector<std::string>& texts, std::int64_t number, bool indented) {
    JsonWriter out(indented ? JsonWriter::Layout::indented : JsonWriter::Layout::one_line);
    out.open('{').key("a").open('[');
    for (const auto& text : texts) out.text(text);
    out.close().key("b").open('{').key("c").number(number).key("d").truth(true).close().close();
    const Json same{{"a", texts}, {"b", {{"c", number}, {"d", true}}}};
    RC_ASSERT(out.take() ==
              same.dump(indented ? 1 : -1, ' ', false, Json::error_handler_t::replace));
  }));
}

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
  auto bytes = encode(ClaimDevices{"holder", {}, {"chip"}, Mode::standalone});
  SECTION("more") {
    bytes += "new!";
    bytes[0] = static_cast<char>(bytes[0] + 4);
    CHECK(decode<ClaimDevices>(bytes).mode == Mode::standalone);
  }
  SECTION("fewer") {
    bytes.resize(bytes.size() - sizeof(Mode));
    bytes[0] = static_cast<char>(bytes[0] - sizeof(Mode));
    CHECK(decode<ClaimDevices>(bytes).mode == Mode::dra);
  }
  CHECK(decode<ClaimDevices>(bytes).with_others.contains("chip"));
}

TEST_CASE("a value that its enum lacks is refused") {
  CHECK_THROWS_AS(
      decode<ClaimDevices>(encode(ClaimDevices{.mode = static_cast<Mode>(GENERATE(-1, 3))})),
      Error);
}

}  // namespace
}  // namespace polydra::core
