#include <rapidcheck.h>

#include "core/kube/resource_protobuf.hpp"
#include "core/util/error.hpp"
#include "core/util/json.hpp"
#include "core/util/json_writer.hpp"
#include "core/wire/payloads.hpp"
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

HoldingEdits every_edit() {
  const Edits edits{{{"/a", "/b", "rw"}},
                    {{"/c", "/d", "ro", "tmpfs"}},
                    {{"A", std::string("\0\xff", 2)}, {"B", ""}},
                    {{"prestart", "/e", {"x", "y"}, {"C=1"}, 7}},
                    {"D*"}};
  return {{edits, {}}, {{"request", edits}}};
}

TEST_CASE("a payload arrives as it was sent, and a part of one is refused") {
  const auto bytes = encode(every_edit());
  CHECK(decode<HoldingEdits>(bytes) == every_edit());
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    REQUIRE_THROWS_AS(decode<HoldingEdits>(bytes.substr(0, size)), Error);
  }
}

TEST_CASE("a host of another release may know more members, or fewer") {
  auto bytes = encode(Holding{"holder", {}, {"chip"}, Mode::standalone});
  SECTION("more") {
    bytes += "new!";
    bytes[0] = static_cast<char>(bytes[0] + 4);
    CHECK(decode<Holding>(bytes).mode == Mode::standalone);
  }
  SECTION("fewer") {
    bytes.resize(bytes.size() - sizeof(Mode));
    bytes[0] = static_cast<char>(bytes[0] - sizeof(Mode));
    CHECK(decode<Holding>(bytes).mode == Mode::dra);
  }
  CHECK(decode<Holding>(bytes).with_others.contains("chip"));
}

TEST_CASE("a value that its enum lacks is refused") {
  CHECK_THROWS_AS(decode<Holding>(encode(Holding{.mode = static_cast<Mode>(GENERATE(-1, 3))})),
                  Error);
}

TEST_CASE("protobuf that is cut short, or of another kind, is no claim") {
  using namespace std::string_literals;
  const auto claim = "k8s\0\x0a\x0f\x12\x0dResourceClaim\x12\x05\x0a\x03\x2a\x01u"s;
  CHECK(claim_from_protobuf(claim).ref.uid == "u");
  CHECK_THROWS_AS(claim_from_protobuf(claim.substr(0, claim.size() - 1)), Error);
  CHECK_THROWS_AS(claim_from_protobuf("k8s\0\x0a\x08\x12\x06Status"s), Error);
  CHECK(refusal_from_protobuf(claim).object_name.empty());
}

}  // namespace
}  // namespace polydra::core
