#include "core/kube/json_filter.hpp"

#include "core/base/json.hpp"
#include "core/kube/watch.hpp"
#include "unit/catch.hpp"

namespace polydra::core {
namespace {

/// Also checks that the result is the same when the text arrives a byte at a time.
Json filtered(std::string_view text, const Selection& selection) {
  auto whole = parse_filtered_json(text, selection, "the text");
  JsonFilter filter(Fields::parse(selection.fields), "the text", selection.field_limit);
  std::vector<Json> objects;
  for (std::size_t at = 0; at < text.size(); ++at) {
    for (auto& object : filter.feed(text.substr(at, 1))) objects.push_back(std::move(object));
  }
  REQUIRE(objects.size() == 1);
  CHECK(objects[0] == whole);
  return whole;
}

TEST_CASE("a filter keeps the fields that it is told to, and no others") {
  const auto* text = R"({ "a": {"b": [1, {"x": "},\"\\"}], "c": "{[\"", "d": null}, "empty": {},
      "list": [{"k": "yes", "v": 1}, {"k": "no", "v": [2]}, {"k": true, "v": 3}, {}], "n": -1.5 })";
  for (const auto& [fields, expected] : std::vector<std::pair<std::string, std::string>>{
           {"", text},
           {"absent", "{}"},
           {"n empty{x}", R"({"n":-1.5,"empty":{}})"},
           {"a{b}", R"({"a":{"b":[1,{"x":"},\"\\"}]}})"},
           {"a{c} a{d{e}}", R"({"a":{"c":"{[\"","d":null}})"},
           {"list{v}", R"({"list":[{"v":1},{"v":[2]},{"v":3},{}]})"},
           {"list[k=yes]", R"({"list":[{"k":"yes","v":1}]})"},
           {"list[k=true]{k}", R"({"list":[{"k":true}]})"},
           {"list[k=none]{k} n", R"({"list":[],"n":-1.5})"},
       }) {
    CAPTURE(fields);
    CHECK(filtered(text, {fields}) == Json::parse(expected));
  }
}

TEST_CASE("a field over the limit is left out and named, and the other fields stay") {
  Json pod{{"metadata", {{"name", "pod"}, {"uid", "u"}}}, {"status", {{"phase", "Running"}}}};
  for (int i = 0; i < 200; ++i) {
    pod["metadata"]["labels"][std::to_string(i)] = "";
    pod["spec"]["containers"].push_back({{"name", "c"}, {"args", {"", ""}}});
  }
  pod["spec"]["hostname"] = std::string(5000, 'x');
  pod["status"]["conditions"] = {{{"type", "Other"}, {"message", std::string(5000, 'x')}},
                                 {{"type", "Ready"}, {"message", "m"}}};
  for (const auto& [fields, omitted] : std::vector<std::pair<std::string, std::string>>{
           {"metadata{labels}", "metadata.labels"},
           {"spec{containers}", "spec.containers"},
           {"spec{containers{name}}", "spec.containers"},
           {"spec{hostname}", "spec.hostname"},
           {"status{conditions{message}}", "status.conditions.message"},
           {"metadata{labels{7}}", ""},
           {"status{conditions[type=Ready]{type message}}", ""},
       }) {
    CAPTURE(fields);
    const auto kept = filtered(to_text(pod), {"metadata{name uid} status{phase} " + fields, 4096});
    CHECK(omitted_field(kept) == omitted);
    CHECK(memory_of(kept) < 4096);
    CHECK(text_of(member(kept, "metadata"), "uid") == "u");
    CHECK(text_of(member(kept, "status"), "phase") == "Running");
  }
}

TEST_CASE("a watch event keeps its identity, whatever is selected or left out") {
  WatchDecoder decoder({"spec", 1024});
  const Json object{{"metadata", {{"uid", "u"}, {"resourceVersion", "5"}, {"name", "n"}}},
                    {"spec", std::vector(100, 0)}};
  const auto events = decoder.feed(to_text({{"type", "ADDED"}, {"object", object}}));
  REQUIRE(events.size() == 1);
  CHECK(events[0].uid == "u");
  CHECK(events[0].resource_version == "5");
  CHECK(omitted_field(*events[0].object) == "spec");
  CHECK_FALSE(member(*events[0].object, "metadata").contains("name"));
}

TEST_CASE("a filter refuses what is not one whole object") {
  for (const auto* text : {"", "[]", "<html>", "{", "{}{}", "{}x", R"({"a":1])", R"({"a":})",
                           R"({"a"})", "{:1}", R"({"a":[1:2]})", R"({"a":"open})"}) {
    CAPTURE(text);
    CHECK_THROWS_AS(parse_filtered_json(text, {"a{b}"}, "the text"), Error);
  }
  CHECK_THROWS_AS(parse_filtered_json(std::string(100'000, '{'), {"a"}, "the text"), Error);
}

}  // namespace
}  // namespace polydra::core
