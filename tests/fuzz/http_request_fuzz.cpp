// What any client sends to a port, in pieces of several sizes: nothing kept exceeds its limit.
#include <cstdlib>

#include "core/http/request_parser.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  constexpr std::size_t header_size = 256;
  constexpr std::size_t body_size = 64;
  const std::string_view text(data, size);
  for (const std::size_t piece : {1, 7, 4096}) {
    polydra::core::RequestParser parser(header_size, body_size);
    int refusal = 0;
    for (std::size_t at = 0; at < size && refusal == 0 && !parser.is_done(); at += piece)
      refusal = parser.feed(text.substr(at, piece));
    const auto& head = parser.head;
    const auto kept = head.method + head.path + head.query + head.authorization + head.content_type;
    if (parser.body.size() > body_size || (refusal == 0 && kept.size() > header_size)) std::abort();
  }
  return 0;
}
