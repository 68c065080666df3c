// Any selector gives an answer or an Error, soon, and its negation gives the opposite or an Error.
#include <cstdlib>

#include "controller/cel/intent.hpp"
#include "controller/cel/selector.hpp"

using namespace polydra::controller;

namespace {

std::optional<bool> answer_of(const std::string& expression) {
  using Type = DeviceAttribute::Type;
  static const PublishedDevice device{"chip",
                                      {{"index", {Type::integer, "3"}},
                                       {"model", {Type::string, "ember"}},
                                       {"e/cooled", {Type::boolean, "true"}},
                                       {"firmware", {Type::version, "1.2.3-rc.1"}}},
                                      {{"memory", "1536Mi"}}};
  try {
    return cel::Selector(expression).matches("d", device);
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  const std::string text(data, size);
  const auto answer = answer_of(text);
  if (answer && answer_of("!(" + text + "\n)") == answer) std::abort();
  Json request;
  request["selectors"][0]["cel"]["expression"] = text;
  try {
    cel::DriverMatcher("d", "").matches(request, nullptr);
    cel::asks_for_value({text}, "e");
  } catch (const Error&) {
  }
  return 0;
}
