// YAML and base64, as people write, paste and save them.
#include "core/base/error.hpp"
#include "core/base/formats/base64.hpp"
#include "core/base/formats/yaml.hpp"
#include "core/base/text.hpp"
#include "unit/catch.hpp"

namespace polydra::core {
namespace {

using Catch::Matchers::ContainsSubstring;

std::string yaml_as_json(std::string_view text) {
  return to_text(Yaml::parse(text, "f").to_json());
}

TEST_CASE("base64 carries any bytes, and no byte outside its alphabet is taken") {
  std::string all;
  for (int byte = 0; byte < 256; ++byte) {
    all += static_cast<char>(byte);
    CHECK(from_base64(to_base64(all)) == all);
    if (byte >= 0x7f) CHECK_FALSE(from_base64(std::string("QUJD") + all.back() + "QUJ"));
  }
  CHECK(to_base64("AB") == "QUI=");
  CHECK(from_base64(" QU\r\nJD\n") == "ABC");
  CHECK_FALSE(from_base64("QUJD\u00a0"));
  CHECK_FALSE(from_base64("QUJDR"));
}

TEST_CASE("YAML means the same however it is saved") {
  using namespace std::string_view_literals;
  for (const auto text :
       {"a: 1\nb: x\n"sv, "a: 1\r\nb: x\r\n"sv, "a: 1\rb: x"sv, "\ufeffa: 1\n\ufeffb: x\n"sv,
        "---\n# \u201cnote\u201d\n---\na:\t1 \nb: 'x'\n...\n"sv, "<<: [{a: 1}, {a: 2}]\nb: x"sv,
        "\xff\xfe{\0a\0:\0 \0001\0,\0b\0:\0 \0x\0}\0"sv}) {
    CHECK(yaml_as_json(text) == R"({"a":1,"b":"x"})");
  }
  CHECK(Yaml::parse("a: 007", "f")["a"].text() == "007");
  CHECK(Yaml::parse("a: 1\na: 2", "f")["a"].text() == "2");
}

TEST_CASE("typographic characters are ordinary inside a YAML value") {
  CHECK(yaml_as_json("a: 10\u00a0km \u2013 \u201cfar\u201d") ==
        "{\"a\":\"10\u00a0km \u2013 \u201cfar\u201d\"}");
  CHECK(yaml_as_json("a: '\u00a0'") == "{\"a\":\"\u00a0\"}");
}

TEST_CASE("a YAML error names the line and the cause") {
  const auto [text, cause] = GENERATE(table<std::string, std::string>({
      {"a:\n\tb: 1\n", "f:2: not valid YAML: this line is indented with a tab"},
      {"a:\n  b: 1\n\tc: 1\n", "f:3: not valid YAML: this line is indented with a tab"},
      {"```yaml\na: 1\n```\n", "f:1: not valid YAML: this line is a Markdown code fence"},
      {"a: 1\nb:\u00a02\nc: 3\n", "line 2 has a no-break space (U+00A0)"},
      {"a:\n\u00a0\u00a0b: 1\n", "f:2: this has a no-break space"},
      {"a: x\u00a0\n", "f:1: this has a no-break space"},
      {"a: \u201cx\u201d\n", "f:1: this has a curly quote"},
      {"a:\n  \u2013 x\n", "f:2: this has a typographic dash"},
      {"a: 1\nb: 'x\n", "quoted scalar that starts on line 2"},
      {"a: 1\nb: caf\xe9\n", "f:2: this is not text in UTF-8"},
      {"a: 1\nb: \x1b[0m\n", "f:2: this is not text, since it has the control character U+001B"},
      {"a: *b\n", "f:1: this alias has no anchor"},
      {"a: {{ .Values.a }}\n", "is a {{ template }} left in?"},
      {"a: 1\na: 2\n", "f:2: the key \"a\" is repeated"},
      {std::string(1'000'000, '['), "f:1: not valid YAML: nested deeper than the limit of 64"},
  }));
  CHECK_THROWS_WITH(yaml_as_json(text), ContainsSubstring(cause));
}

TEST_CASE("no YAML error quotes a value, which may be a credential") {
  for (const auto* text : {"a: SECRET: x", "a: 'SECRET", "a: SECRET\u00a0", "a: *SECRET"})
    CHECK_THROWS_WITH(yaml_as_json(text), !ContainsSubstring("SECRET"));
}

TEST_CASE("characters that reorder or hide text are escaped, and other scripts are not") {
  CHECK(printable("a\u202eb\u202c") == R"(a\xe2\x80\xaeb\xe2\x80\xac)");
  for (const std::string hidden :
       {"\u061c", "\u200b", "\u200f", "\u2066\u2069", "\u0085", "\ufeff", "\U000e0041"}) {
    CHECK(printable(hidden).size() == 4 * hidden.size());
  }
  const std::string words = "\u05e9\u05dc\u05d5\u05dd \u0645\u06cc\u200c\u0631 \U0001f600";
  CHECK(printable(words) == words);
}

}  // namespace
}  // namespace polydra::core
