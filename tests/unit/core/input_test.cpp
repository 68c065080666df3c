// What comes from outside: streams, checkpoints, edits and tenants' text.
#include "core/base/clock.hpp"
#include "core/base/json.hpp"
#include "core/base/text.hpp"
#include "core/claims/cdi/spec.hpp"
#include "core/claims/store/kubelet_checkpoints.hpp"
#include "core/kube/watch.hpp"
#include "unit/catch.hpp"

namespace polydra::core {
namespace {

using Catch::Matchers::ContainsSubstring;

TEST_CASE("watch events are the same wherever the stream is cut") {
  const std::string_view stream =
      R"({"type":"DELETED","object":{"metadata":{"uid":"u","resourceVersion":"5"}}})"
      "\n"
      R"({"type":"BOOKMARK","object":{"metadata":{"resourceVersion":"6"}}})"
      "\n"
      R"({"type":"ERROR","object":{"code":410}})"
      "\n";
  for (std::size_t cut = 0; cut < stream.size(); ++cut) {
    WatchDecoder decoder;
    auto events = decoder.feed(stream.substr(0, cut));
    for (const auto& event : decoder.feed(stream.substr(cut))) events.push_back(event);
    REQUIRE(events.size() == 3);
    REQUIRE(events[0].type == WatchEvent::Type::deleted);
    REQUIRE(events[1].resource_version == "6");
    REQUIRE(events[2].type == WatchEvent::Type::expired);
  }
}

TEST_CASE("JSON may be 64 levels deep, and brackets in strings do not count") {
  const auto nested = [](int depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  CHECK(parse_json(nested(64), "it").is_array());
  CHECK(parse_json(R"("\")" + nested(99) + '"', "it").is_string());
  CHECK_THROWS_WITH(parse_json(nested(65), "it"), ContainsSubstring("limit of 64"));
  CHECK_THROWS_WITH(parse_json(nested(5'000'000), "it"), ContainsSubstring("limit of 64"));
  const auto cut = std::string(63, '[') + "null" + std::string(63, ']');
  CHECK(to_text(parse_pruned_json(fmt::format("[{0},7,{0}]", nested(5000)), "it")) ==
        fmt::format("[{0},7,{0}]", cut));
  CHECK_THROWS_WITH(parse_pruned_json(std::string(99, '['), "it"), ContainsSubstring("not valid"));
}

TEST_CASE("a checkpoint that is not understood proves nothing about a claim") {
  const auto wrapped = [](const char* data) { return to_text({{"Data", data}}); };
  CHECK(parse_kubelet_state(wrapped(R"({"ClaimInfoStateList":null})"), "d").value().empty());
  for (const auto& content :
       {std::string(), std::string("{}"), wrapped("{}"), wrapped(R"({"ClaimInfoStateList":7})"),
        wrapped(R"({"ClaimInfoStateList":[{"Renamed":"u"}]})")}) {
    CHECK_FALSE(parse_kubelet_state(content, "d"));
  }
}

TEST_CASE("a spec declares the lowest CDI version that it needs") {
  const auto version = [](const CdiDevice& device) {
    return text_of(parse_json(render_spec("a.b/c", {device}), "it"), "cdiVersion");
  };
  CHECK(version({"a", {.nodes = {{"/dev/a"}}}}) == "0.3.0");
  CHECK(version({"a", {.mounts = {{"/tmp", "tmpfs", "", "tmpfs"}}}}) == "0.4.0");
  CHECK(version({"a", {.nodes = {{"/dev/a", "/dev/b"}}}}) == "0.5.0");
  CHECK(version({"0"}) == "0.5.0");
}

TEST_CASE("an edit that would void the spec is refused by name") {
  const std::map<std::string, Edits> refusals{
      {"/a/../b", {.mounts = {{"/x", "/a/../b"}}}},
      {"rwx", {.nodes = {{"/dev/a", "", "rwx"}}}},
      {"A=B", {.env = {{"A=B", "c"}}}},
      {"whenever", {.hooks = {{"whenever", "/bin/true"}}}},
      {"NOVALUE", {.hooks = {{"poststop", "/bin/true", {}, {"NOVALUE"}}}}}};
  for (const auto& refusal : refusals) {
    CHECK_THROWS_WITH(render_spec("a.b/c", {{"a", refusal.second}}),
                      ContainsSubstring(refusal.first));
  }
}

TEST_CASE("any bytes become one short line of UTF-8") {
  CHECK(printable("a\nb\x1b[0m\xff\xc3\xa9") == "a\\x0ab\\x1b[0m\\xff\xc3\xa9");
  CHECK(printable("\xc3\xa9\xc3\xa9\xc3\xa9\xc3\xa9", 6) == "\xc3\xa9...");
  CHECK_FALSE(is_utf8("\xed\xa0\x80"));
  CHECK_FALSE(is_utf8("\xc0\xaf"));
}

TEST_CASE("timestamps may have fractions and offsets") {
  CHECK(parse_timestamp("1970-01-01T01:00:10.123+01:00") == 10);
  CHECK(parse_timestamp(format_timestamp(1'800'000'000)) == 1'800'000'000);
  CHECK_FALSE(parse_timestamp("tomorrow"));
}

}  // namespace
}  // namespace polydra::core
